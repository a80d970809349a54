/* How many chunks a script may write out. A runtime's time and memory to load a model grow with its
 * nodes, so chunks are enlarged until there are few enough. */
#include "engine/write/script/hr-scripter.h"

#include <math.h>

/* Of one op, with all the loops around it multiplied. */
#define MAX_COPIES 256
/* Of all the ops together. For this, an op's are halved, as far as leaves two chunks to each loop.
 */
#define MAX_TOTAL_COPIES 16384
#define MIN_COPIES (1 << HR_MAX_DEPTH)

/* The loops inside one another that multiply most. */
typedef struct
{
  double copies;
  guint depth;
} Tower;

static gint64
get_extent (const HrScripter *self, const HrProof *proof)
{
  return MAX (hr_scripter_get_planned (self, proof->extent), 1);
}

static gint64
divide_up (gint64 a, gint64 b)
{
  return (a + b - 1) / b;
}

static gboolean
needs_even_chunks (const HrLoop *loop, const HrProof *proof)
{
  for (guint m = 0; m < loop->n_members; m++)
    if (proof->members[m].cuts_groups)
      return TRUE;
  return FALSE;
}

/* The nest was made at the reference's sizes, where the axis may be longer than the plan has it. */
gint64
hr_scripter_get_planned_size (const HrScripter *self, const HrLoop *loop, const HrProof *proof)
{
  const HrRegion *region = hr_plan_get_region (self->script->plan, loop->region);
  gint64 extent = get_extent (self, proof);
  gint64 size = self->lengths[loop->region] == extent ? region->size : loop->size;

  for (gboolean even = needs_even_chunks (loop, proof); even && extent % size != 0;)
    size--;
  return size;
}

gint64
hr_scripter_count_chunks (const HrScripter *self, const HrLoop *loop, const HrProof *proof)
{
  return divide_up (get_extent (self, proof), hr_scripter_get_planned_size (self, loop, proof));
}

/* Proves the loops on the way; the result means nothing once that has failed. */
static Tower
find_tower (HrScripter *self, const HrBlock *block)
{
  Tower most = { 1, 0 };

  for (guint i = 0; i < block->n_items && self->error == NULL; i++)
    {
      const HrLoop *loop = block->items[i].loop;
      const HrProof *proof = loop != NULL ? hr_scripter_prove (self, loop) : NULL;
      Tower inner;

      if (proof == NULL)
        continue;
      inner = find_tower (self, &loop->body);
      most.copies =
          MAX (most.copies, inner.copies * (double) hr_scripter_count_chunks (self, loop, proof));
      most.depth = MAX (most.depth, inner.depth + 1);
    }
  return most;
}

/* A loop gets an even share of @allowed copies, or all that the loops inside it leave. */
static gint64
choose_count (HrScripter *self, const HrLoop *loop, const HrProof *proof, gint64 allowed)
{
  Tower inner = find_tower (self, &loop->body);
  double share = pow ((double) allowed + 0.5, 1.0 / (inner.depth + 1));
  gint64 count = MIN (hr_scripter_count_chunks (self, loop, proof),
                      (gint64) MAX (share, (double) allowed / inner.copies));

  while (needs_even_chunks (loop, proof) && get_extent (self, proof) % count != 0)
    count--;
  return count;
}

static void
enlarge (HrScripter *self, const HrLoop *loop, const HrProof *proof, gint64 count)
{
  HrRegion *region = hr_plan_get_region (self->script->plan, loop->region);
  gint64 extent = get_extent (self, proof), size = divide_up (extent, count);

  /* Of a merged axis, the loop cuts one part and the region counts the whole. */
  region->size = self->lengths[loop->region] == extent
                     ? size
                     : MAX (size * (self->lengths[loop->region] / extent), region->size * 2);
  self->script->enlarged[loop->region] = TRUE;
}

/* The copies of all the block's ops, if none has more than @allowed. With @changed, it also makes
 * the plan so, and says whether that changed it. */
static gint64
count_copies (HrScripter *self, const HrBlock *block, gint64 allowed, gboolean *changed)
{
  gint64 copies = 0;

  for (guint i = 0; i < block->n_items; i++)
    {
      const HrLoop *loop = block->items[i].loop;
      const HrProof *proof;
      gint64 count;

      if (loop == NULL)
        {
          copies++;
          continue;
        }
      proof = hr_scripter_prove (self, loop);
      count = choose_count (self, loop, proof, allowed);
      copies += count * count_copies (self, &loop->body, allowed / count, changed);
      if (changed != NULL && count < hr_scripter_count_chunks (self, loop, proof))
        {
          enlarge (self, loop, proof, count);
          *changed = TRUE;
        }
    }
  return copies;
}

gboolean
hr_scripter_limit_unrolling (HrScripter *self, const HrBlock *block)
{
  gint64 allowed = MAX_COPIES, n_ops;
  gboolean changed = FALSE;

  find_tower (self, block);
  if (self->error != NULL)
    return FALSE;
  n_ops = count_copies (self, block, 1, NULL);
  while (allowed > MIN_COPIES &&
         count_copies (self, block, allowed, NULL) > n_ops + MAX_TOTAL_COPIES)
    allowed /= 2;
  count_copies (self, block, allowed, &changed);
  return changed;
}

void
hr_script_report_enlarged (const HrScript *self, GPtrArray *notes)
{
  guint count = 0;

  for (guint i = 0; i < self->plan->regions->len; i++)
    count += self->enlarged[i] && !hr_plan_get_region (self->plan, i)->disabled;
  if (count > 0)
    g_ptr_array_add (
        notes,
        g_strdup_printf (
            g_dngettext (GETTEXT_PACKAGE,
                         "Enlarged the chunks of %u region, which takes more memory. "
                         "Unrolling copies an op at most %d times, and less in a large model.",
                         "Enlarged the chunks of %u regions, which takes more memory. "
                         "Unrolling copies an op at most %d times, and less in a large model.",
                         count),
            count, MAX_COPIES));
}
