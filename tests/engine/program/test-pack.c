#include "engine/program/hr-pack.h"

static void
assert_sound (const HrPackItem *items, guint count, guint64 total)
{
  for (guint i = 0; i < count; i++)
    {
      const HrPackItem *a = &items[i];

      g_assert_cmpuint (a->offset % 64, ==, 0);
      g_assert_cmpuint (a->offset + a->bytes, <=, total);
      for (const HrPackItem *b = items; b < a; b++)
        g_assert_false (a->first <= b->last && b->first <= a->last &&
                        a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes);
    }
}

static HrPackItem *
new_random_items (guint32 seed, guint count, int longest)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  HrPackItem *items = g_new (HrPackItem, count);

  for (guint i = 0; i < count; i++)
    {
      items[i] = (HrPackItem){ (guint64) 40 << g_rand_int_range (rand, 0, 6), i };
      items[i].last = i + g_rand_int_range (rand, 0, longest);
    }
  return items;
}

/* Largest first would put 256 and 192 at the bottom, and need 448. */
static void
test_reaches_the_live_peak (void)
{
  HrPackItem items[] = { { 256, 0, 0 }, { 128, 0, 1 }, { 128, 1, 2 }, { 192, 2, 2 } };

  g_assert_cmpuint (hr_pack (items, G_N_ELEMENTS (items), 64, 0), ==, 384);
  assert_sound (items, G_N_ELEMENTS (items), 384);
}

static void
test_live_items_never_overlap (void)
{
  for (guint32 seed = 1; seed <= 20; seed++)
    {
      g_autofree HrPackItem *items = new_random_items (seed, 100, 12);

      assert_sound (items, 100, hr_pack (items, 100, 64, 0));
    }
}

static void
test_items_stay_within_blocks (void)
{
  g_autofree HrPackItem *items = new_random_items (1, 200, 30);
  guint64 total = hr_pack (items, 200, 64, 2048);

  g_assert_cmpuint (total, >, 2048);
  assert_sound (items, 200, total);
  for (guint i = 0; i < 200; i++)
    g_assert_cmpuint (items[i].offset % 2048 + items[i].bytes, <=, 2048);
}

static void
test_thousands_alive_at_once (void)
{
  g_autofree HrPackItem *items = new_random_items (1, 5000, 4000);

  assert_sound (items, 5000, hr_pack (items, 5000, 64, 0));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/pack/reaches-the-live-peak", test_reaches_the_live_peak);
  g_test_add_func ("/pack/live-items-never-overlap", test_live_items_never_overlap);
  g_test_add_func ("/pack/items-stay-within-blocks", test_items_stay_within_blocks);
  g_test_add_func ("/pack/thousands-alive-at-once", test_thousands_alive_at_once);
  return g_test_run ();
}
