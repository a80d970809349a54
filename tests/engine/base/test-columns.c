#include "engine/base/hr-columns.h"

static void
test_wide_characters_take_two (void)
{
  g_autofree char *clipped = hr_columns_clip ("正在加载权重", 5);

  g_assert_cmpuint (hr_columns_count ("512 字节"), ==, 8);
  g_assert_cmpuint (hr_columns_count ("e\u0301…"), ==, 2);
  g_assert_cmpstr (clipped, ==, "正在");
}

static void
test_wrapping (void)
{
  static const struct
  {
    const char *text;
    guint width;
    const char *lines;
  } cases[] = {
    { "", 10, "" },
    { "one two three", 7, "one two|three" },
    { "give --total-budget too", 8, "give|--total-budget|too" },
    { "输出一致实测内存", 7, "输出一|致实测|内存" },
    { "输出一致，内存下降。", 8, "输出一|致，内存|下降。" },
    { "总计为（含权重）", 8, "总计为|（含权|重）" },
    { "只计算到“logits”", 10, "只计算到|“logits”" },
    { "权重", 1, "权|重" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_auto (GStrv) lines = hr_columns_wrap (cases[i].text, cases[i].width);
      g_autofree char *joined = g_strjoinv ("|", lines);

      g_assert_cmpstr (joined, ==, cases[i].lines);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/columns/wide-characters-take-two", test_wide_characters_take_two);
  g_test_add_func ("/columns/wrapping", test_wrapping);
  return g_test_run ();
}
