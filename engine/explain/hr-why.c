#include "engine/explain/hr-why.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/search/hr-regions.h"

/* A second kind is named if it has this share of the peak. */
#define LEAST_SHARE 0.15
/* A split is offered if it leaves at most this much. */
#define MOST_LEFT 0.8
/* Weighing each axis takes a program, so a larger graph is left to the search. */
#define MAX_WEIGHED_NODES 12000

/* The two kinds that take most at the peak, each with its largest tensor. */
typedef struct
{
  HrPurpose purpose;
  guint64 bytes;
  const HrStay *largest; /* NULL if there is no such kind */
} Share;

static const HrStep *
find_shares (const HrProgram *program, const guint8 *purposes, Share shares[2])
{
  guint n_steps, peak = hr_program_get_peak_step (program);
  g_autoptr (GPtrArray) alive = peak != HR_NONE ? hr_program_list_alive (program, peak) : NULL;
  Share all[HR_N_PURPOSES] = { 0 };

  shares[0] = shares[1] = (Share){ 0 };
  for (guint i = alive != NULL ? alive->len : 0; i-- > 0;)
    {
      const HrStay *stay = alive->pdata[i];
      HrPurpose purpose = hr_stay_get_purpose (stay, purposes);

      all[purpose] = (Share){ purpose, all[purpose].bytes + stay->bytes, stay };
    }
  for (const Share *share = all; share < all + HR_N_PURPOSES; share++)
    if (share->bytes > shares[0].bytes)
      {
        shares[1] = shares[0];
        shares[0] = *share;
      }
    else if (share->bytes > shares[1].bytes)
      shares[1] = *share;
  if ((double) shares[1].bytes < LEAST_SHARE * (double) hr_program_get_peak_bytes (program))
    shares[1].largest = NULL;
  return shares[0].largest != NULL ? &hr_program_get_steps (program, &n_steps)[peak] : NULL;
}

/* The first part of its module's path that has a number, or else the last; and with @finely the
 * part after that. NULL if it has no module. */
static char *
dup_place (const HrNode *node, gboolean finely)
{
  g_auto (GStrv) parts = g_strsplit (node->module, "/", -1);
  char **part = parts;

  while (*part != NULL && part[1] != NULL && strpbrk (*part, "0123456789") == NULL)
    part++;
  return *part != NULL ? g_strjoin (" › ", *part, finely ? part[1] : NULL, NULL) : NULL;
}

static char *
describe_share (const HrGraph *graph, const Share *share, const char *peak_place)
{
  guint producer = hr_graph_get_tensor (graph, share->largest->tensor)->producer;
  g_autofree char *amount = hr_purpose_dup_amount (share->purpose, share->bytes),
                  *place = producer != HR_NONE
                               ? dup_place (hr_graph_get_node (graph, producer), FALSE)
                               : NULL;

  if ((share->purpose != HR_PURPOSE_MASK && share->purpose != HR_PURPOSE_SKIP) || place == NULL ||
      (peak_place != NULL && g_str_has_prefix (peak_place, place)))
    return g_steal_pointer (&amount);
  /* Translators: such as “1 GiB of attention mask”, and a module's name. */
  return g_strdup_printf (_ ("%s (kept since %s)"), amount, place);
}

char *
hr_why_dup_cause (const HrProgram *program, const guint8 *purposes)
{
  const HrGraph *graph = hr_program_get_graph (program);
  Share shares[2];
  const HrStep *step = find_shares (program, purposes, shares);
  const HrNode *node = step != NULL ? hr_graph_get_node (graph, step->node) : NULL;
  g_autofree char *place = NULL, *first = NULL, *second = NULL, *parts = NULL, *size = NULL;

  if (node == NULL)
    return NULL;
  place = dup_place (node, TRUE);
  size = hr_format_bytes (hr_program_get_peak_bytes (program));
  first = describe_share (graph, &shares[0], place);
  second = shares[1].largest != NULL ? describe_share (graph, &shares[1], place) : NULL;
  /* Translators: each is such as “2 GiB of attention scores”. */
  parts = second != NULL ? g_strdup_printf (_ ("%s and %s"), first, second) : g_strdup (first);
  /* Translators: a size; a module's name, or an op's; and what takes the memory. */
  return g_strdup_printf (place != NULL ? _ ("The peak is %s, in %s: %s.")
                                        : _ ("The peak is %s, at %s: %s."),
                          size, place != NULL ? place : node->op_type, parts);
}

static char *
describe_growth (HrGrowth *growth, const Share shares[2])
{
  g_autofree char *first = hr_growth_dup_words (growth, shares[0].largest),
                  *second = shares[1].largest != NULL
                                ? hr_growth_dup_words (growth, shares[1].largest)
                                : NULL;

  if (first == NULL)
    return NULL;
  /* Translators: these begin a sentence, and %s is such as “seq²”. */
  return g_strdup_printf (shares[1].largest == NULL        ? _ ("That grows with %s")
                          : g_strcmp0 (first, second) == 0 ? _ ("Both grow with %s")
                                                           : _ ("The first grows with %s"),
                          first);
}

/* Tries the splits around the peak. */
static char *
describe_split (HrOutlook *self, const HrProgram *program, const HrPlan *plan,
                const HrProgramOptions *options, const HrStep *step, const HrStay *largest)
{
  HrGraph *graph = hr_program_get_graph (program);
  guint first, last, n_steps, maker = hr_graph_get_tensor (graph, largest->tensor)->producer;
  gboolean is_near = maker < step->node &&
                     step - hr_program_get_steps (program, &n_steps) < largest->first_step + 8;
  g_autoptr (GArray) choices = NULL;
  g_autofree char *left = NULL, *split = NULL, *floor = NULL;
  const HrAxisChoice *best;

  if (hr_graph_get_n_nodes (graph) > MAX_WEIGHED_NODES)
    return g_strdup (_ ("a search for a plan may lower it"));
  if (hr_region_snap (graph, (guint[]){ is_near ? maker : step->node, step->node }, 1 + is_near,
                      &first, &last, NULL))
    choices = hr_region_list_axes (graph, plan, options, first, last);
  best = choices != NULL && choices->len > 0 ? (HrAxisChoice *) choices->data : NULL;
  if (best == NULL || best->refusal != NULL ||
      (double) best->bytes_after > MOST_LEFT * (double) best->bytes_before)
    return g_strdup (
        _ ("splitting only the ops at the peak gains little, but a search may find more"));
  self->suggested = hr_plan_dup (plan);
  hr_plan_add_region (self->suggested, &best->region);
  for (guint i = 0; best->rebuilt != NULL && i < best->rebuilt->len; i++)
    hr_plan_set_rebuilt (self->suggested, best->rebuilt->pdata[i], TRUE);
  left = hr_format_bytes (best->bytes_after);
  split = g_strdup_printf (
      best->rebuilt != NULL && best->rebuilt->len > 0
          /* Translators: an axis's name, two counts of its positions, and a size. */
          ? _ ("computing it along %s, %lld of %lld at a time, and rebuilding what that reads, "
               "leaves %s there")
          : _ ("computing it along %s, %lld of %lld at a time, leaves %s there"),
      best->name, (long long) best->region.size, (long long) best->extent, left);
  if (hr_program_get_floor_bytes (program) <= best->bytes_after)
    return g_steal_pointer (&split);
  floor = hr_format_bytes (hr_program_get_floor_bytes (program));
  /* Translators: the first %s ends “leaves 73 MiB there”. */
  return g_strdup_printf (_ ("%s, though the outputs alone take %s"), split, floor);
}

static char *
describe_remedy (HrOutlook *self, const HrProgram *program, const HrPlan *plan,
                 const HrProgramOptions *options, const HrStep *step, const Share *share)
{
  if (share->purpose == HR_PURPOSE_SAVED)
    return g_strdup (_ ("computing them again in the backward pass trades them for time"));
  if (share->purpose == HR_PURPOSE_CACHE)
    return g_strdup (
        _ ("the caller keeps the cache, so only fewer tokens or a smaller type shrink it"));
  if (share->largest->reason == HR_ALIVE_OUTPUT && share->purpose == HR_PURPOSE_LOGITS &&
      share->largest->shape.rank > 2 && share->largest->shape.dims[1] > 1)
    return g_strdup (
        _ ("no plan can shrink an output, but you can ask for the last position only"));
  if (share->largest->reason == HR_ALIVE_OUTPUT && share->largest->bytes * 2 > step->live_bytes)
    return g_strdup (
        _ ("no plan can shrink an output, but you can compute an earlier tensor in its place"));
  return describe_split (self, program, plan, options, step, share->largest);
}

HrOutlook *
hr_outlook_new (const HrProgram *program, const HrPlan *plan, const HrProgramOptions *options,
                const guint8 *purposes, HrGrowth *growth)
{
  HrOutlook *self = g_new0 (HrOutlook, 1);
  Share shares[2];
  const HrStep *step = find_shares (program, purposes, shares);
  g_autofree char *grows = NULL, *remedy = NULL;

  if (step == NULL)
    return self;
  grows = describe_growth (growth, shares);
  remedy = describe_remedy (self, program, plan, options, step, &shares[0]);
  /* Translators: how the peak grows, and what would lower it. */
  self->outlook = grows != NULL ? g_strdup_printf (_ ("%s; %s."), grows, remedy)
                                : g_strdup_printf (_ ("At these sizes, %s."), remedy);
  return self;
}

void
hr_outlook_free (HrOutlook *self)
{
  g_free (self->outlook);
  g_clear_pointer (&self->suggested, hr_plan_free);
  g_free (self);
}
