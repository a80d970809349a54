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
    { "1.500 kB", 1500 },      { "0,125\u00a0KiB", 128 }, { ".5k", 512 },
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
  static const char *const cases[] = { "",       "GB",  "-1G", "1.5",          "1,500 MB", "1.2.3M",
                                       "2 GiBs", "1e9", "nan", "99999999 TiB", "\xff" };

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

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/units/sizes-as-typed", test_sizes_as_typed);
  g_test_add_func ("/units/doubtful-sizes-are-refused", test_doubtful_sizes_are_refused);
  g_test_add_func ("/units/printed-sizes-read-back", test_printed_sizes_read_back);
  return g_test_run ();
}
