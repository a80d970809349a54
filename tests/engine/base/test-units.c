#include "engine/base/hr-units.h"

static void
test_sizes_as_typed (void)
{
  static const struct
  {
    const char *text;
    guint64 bytes;
  } cases[] = {
    { "4096", 4096 },          { "200MiB", 209715200 },   { "2G", 2147483648 },
    { " 2 gib ", 2147483648 }, { "2Gi", 2147483648 },     { "1,5 GB", 1500000000 },
    { "1.5000 kB", 1500 },     { "0,125\u00a0KiB", 128 }, { ".5k", 512 },
    { "12 bytes", 12 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      guint64 bytes = 0;

      g_assert_true (hr_parse_bytes (cases[i].text, &bytes, NULL));
      g_assert_cmpuint (bytes, ==, cases[i].bytes);
    }
}

static void
test_doubtful_sizes_are_refused (void)
{
  static const char *const cases[] = { "",        "GB",           "-1G", "1.5", "1,500 MB",
                                       "1.2.3M",  "2 GiBs",       "1e9", "nan", "1.500 MB",
                                       "12.000G", "99999999 TiB", "\xff" };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GError) error = NULL;
      guint64 bytes;

      g_assert_false (hr_parse_bytes (cases[i], &bytes, &error));
      g_assert_true (g_utf8_validate (error->message, -1, NULL));
    }
}

static void
test_printed_sizes_read_back (void)
{
  for (guint64 bytes = 3; bytes < (guint64) 1 << 55; bytes *= 7)
    {
      g_autofree char *text = hr_format_bytes (bytes);
      guint64 again = 0;

      g_assert_true (hr_parse_bytes (text, &again, NULL));
      g_assert_cmpfloat_with_epsilon ((double) again / (double) bytes, 1, 0.05);
    }
}

static void
test_point_in_a_file_is_decimal (void)
{
  guint64 bytes = 0;

  g_assert_true (hr_parse_stored_bytes ("1.125 KiB", &bytes));
  g_assert_cmpuint (bytes, ==, 1152);
  g_assert_false (hr_parse_stored_bytes ("1,125 KiB", &bytes));
}

static void
test_counts_as_typed (void)
{
  static const struct
  {
    const char *text;
    gint64 count; /* -1 if it is refused */
  } cases[] = {
    { "4096", 4096 },
    { " 4k ", 4096 },
    { "128 K", 131072 },
    { "1M", 1048576 },
    { "1,5k", 1536 },
    { "0", 0 },
    { "0.1k", -1 },
    { "1.500k", -1 },
    { "4.096", 4096 },
    { "50,000", 50000 },
    { "1\u00a0000\u00a0000", 1000000 },
    { "4,09", -1 },
    { "0.500", -1 },
    { "1,000.000", -1 },
    { "4kB", -1 },
    { "1m", -1 },
    { "k", -1 },
    { "-1k", -1 },
    { "2M", -1 },
    { "", -1 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      gint64 count = -1;

      g_assert_cmpint (hr_parse_count (cases[i].text, 0, 1 << 20, &count), ==, cases[i].count >= 0);
      g_assert_cmpint (count, ==, cases[i].count);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/units/sizes-as-typed", test_sizes_as_typed);
  g_test_add_func ("/units/doubtful-sizes-are-refused", test_doubtful_sizes_are_refused);
  g_test_add_func ("/units/printed-sizes-read-back", test_printed_sizes_read_back);
  g_test_add_func ("/units/point-in-a-file-is-decimal", test_point_in_a_file_is_decimal);
  g_test_add_func ("/units/counts-as-typed", test_counts_as_typed);
  return g_test_run ();
}
