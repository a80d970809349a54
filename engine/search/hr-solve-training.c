#include "engine/search/hr-solve-training.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-scalar.h"
#include "engine/base/hr-stop.h"
#include "engine/chunk/hr-recompute.h"
#include "engine/rules/hr-op.h"
#include "engine/search/hr-stretch.h"

#include <math.h>

/* A stretch is worth trying if few of the places inside it are as narrow as its ends. */
#define MAX_RANK_FOR_REGIONS 2
#define MAX_RANK 7
#define MAX_PLACES 256
/* Of the baseline's peak: a stretch that rises less is left as it is. */
#define TRIFLE 0.0005
/* Of a stretch's time, for each measure, so that a plan has none that gains next to nothing. */
#define MEASURE_PENALTY 0.003
/* A front keeps the fastest point for each value of a float's top bits: 128 to a doubling. */
#define BUCKET_SHIFT 16
#define N_BUCKETS (1 << (31 - BUCKET_SHIFT))

/* One way to run a stretch. Its seconds are those beyond the plain way's. */
typedef struct
{
  HrStretchCost cost;
  guint n_measures;
  const HrMeasure *measures;
} Way;

typedef enum
{
  FLAVOUR_FAST,
  FLAVOUR_SMALL,
  N_FLAVOURS,
} Flavour;

/* What the repeats of a stretch share. */
typedef struct
{
  guint64 hash;
  HrStretchCost plain;
  GArray *ways;
  Way regions[N_FLAVOURS]; /* its best as one region, if it can be one */
} Kind;

typedef struct
{
  guint start, end; /* places */
  guint rank;
  const Kind *kind;
} Stretch;

/* What a point of a front stands for. */
typedef struct _Choice Choice;
struct _Choice
{
  const HrCourse *course;
  guint start;
  const Way *way;
  const Choice *rest;
};

typedef struct
{
  HrCourse *course;
  HrPool *pool;
  GArray *pinned;    /* HrMeasure, from the first entry */
  GArray *places;    /* guint: where a stretch may start or end */
  GArray *stretches; /* by falling start, then by rising end */
  GHashTable *kinds;
} Solver;

/* A kind being weighed. */
typedef struct
{
  Solver *solver;
  const Stretch *stretch;
  HrStretch *excerpt;
  Kind *kind;
} Trial;

static void
add_pinned (Solver *self, const HrRegion *region)
{
  const HrCourse *course = self->course;
  HrMeasure measure = {
    0, course->n_entries, region->size, region->axis, region->accumulate, region->lanes
  };
  guint first, last;

  if (region->disabled ||
      !hr_graph_find_range (course->graph, region->from, region->to, &first, &last, NULL))
    return;
  while (measure.first < course->n_entries && course->entries[measure.first]->id < first)
    measure.first++;
  while (measure.last > 0 && course->entries[measure.last - 1]->id > last)
    measure.last--;
  if (measure.last-- > measure.first)
    g_array_append_val (self->pinned, measure);
}

static gboolean
is_inside_pinned (const Solver *self, guint place)
{
  for (guint i = 0; i < self->pinned->len; i++)
    if (g_array_index (self->pinned, HrMeasure, i).first < place &&
        place <= g_array_index (self->pinned, HrMeasure, i).last)
      return TRUE;
  return FALSE;
}

/* Whether the step before @place adds up a loss. */
static gboolean
ends_sum (const HrCourse *course, guint place)
{
  const HrNode *node = course->entries[place - 1];

  return node->def->op_class == HR_OP_CLASS_REDUCE && node->outputs[0] != HR_NONE &&
         hr_graph_get_tensor (course->graph, node->outputs[0])->shape.rank == 0;
}

/* The edges of the valleys in the forward pass's width, and the ends of losses. */
static void
find_places (Solver *self)
{
  const HrCourse *course = self->course;
  const double *widths = course->widths;

  for (guint place = 0, before = 0, after; place <= course->n_entries;
       before = place, place = after)
    {
      for (after = place + 1; after < course->n_entries && course->are_views[after];)
        after++;
      if (place == 0 || place == course->n_entries ||
          ((widths[place] < 0.9 * MAX (widths[before], widths[after]) ||
            ends_sum (course, place)) &&
           !is_inside_pinned (self, place)))
        g_array_append_val (self->places, place);
    }
}

/* Beyond the short ones, only a few lengths are tried, between the narrowest places. */
static void
find_stretches (Solver *self)
{
  const guint *places = (const guint *) self->places->data;
  const double *widths = self->course->widths;

  for (guint a = self->places->len - 1; a-- > 0 && !hr_should_stop (NULL);)
    for (guint b = a + 1; b < MIN (self->places->len, a + MAX_PLACES); b++)
      {
        double ends = MAX (widths[places[a]], widths[places[b]]), narrowest = INFINITY;
        Stretch stretch = { places[a], places[b] };

        for (guint i = a + 1; i < b; i++)
          {
            stretch.rank += widths[places[i]] <= 1.05 * ends;
            narrowest = MIN (narrowest, widths[places[i]]);
          }
        if (stretch.rank <= MAX_RANK ||
            (narrowest >= 0.95 * ends && ((stretch.rank + 1) & stretch.rank) == 0))
          g_array_append_val (self->stretches, stretch);
      }
}

static gboolean
is_no_worse (const HrStretchCost *a, const HrStretchCost *b)
{
  return a->peak <= b->peak && a->saved <= b->saved && a->seconds <= b->seconds;
}

static gboolean
weigh (const Trial *self, const HrMeasure *measures, guint count, HrStretchCost *cost)
{
  g_autoptr (GArray) all = g_array_new (FALSE, FALSE, sizeof (HrMeasure));

  for (guint i = 0; i < self->solver->pinned->len; i++)
    {
      HrMeasure pinned = g_array_index (self->solver->pinned, HrMeasure, i);

      if (pinned.first < self->stretch->start || pinned.first >= self->stretch->end)
        continue;
      pinned.first -= self->stretch->start;
      pinned.last -= self->stretch->start;
      g_array_append_val (all, pinned);
    }
  g_array_append_vals (all, measures, count);
  return hr_stretch_weigh (self->excerpt, (const HrMeasure *) all->data, all->len, cost);
}

/* Keeps the way unless another is no worse. One that is not legal has an infinite peak. */
static Way
try_way (Trial *self, const HrMeasure *measures, guint count)
{
  GArray *ways = self->kind->ways;
  Way way = { .n_measures = count };

  if (!weigh (self, measures, count, &way.cost))
    return (Way){ { INFINITY } };
  way.cost.seconds -= self->kind->plain.seconds * (1 - MEASURE_PENALTY * count);
  way.measures = hr_pool_dup (self->solver->pool, measures, count, sizeof (HrMeasure));
  for (guint i = ways->len; i-- > 0;)
    if (is_no_worse (&g_array_index (ways, Way, i).cost, &way.cost))
      return way;
    else if (is_no_worse (&way.cost, &g_array_index (ways, Way, i).cost))
      g_array_remove_index (ways, i);
  g_array_append_val (ways, way);
  return way;
}

/* Memory against time, each as a share of the plain way's. */
static double
score (const Kind *kind, const Way *way, Flavour flavour)
{
  return way->cost.peak / kind->plain.peak +
         (flavour == FLAVOUR_FAST ? 3 : 0.02) * way->cost.seconds / kind->plain.seconds;
}

/* Tries ever smaller chunks for the last of @measures, while they help. FALSE if none is legal. */
static gboolean
try_sizes (Trial *self, HrMeasure *measures, guint count, gint64 extent)
{
  Kind *kind = self->kind;
  double last_peak = INFINITY;

  for (gint64 n_chunks = 4, size = extent; size > 1; n_chunks *= n_chunks < 64 ? 2 : 4)
    {
      Way way;

      measures[count - 1].size = size = (extent + n_chunks - 1) / n_chunks;
      way = try_way (self, measures, count);
      if (isinf (way.cost.peak))
        break;
      for (Flavour flavour = 0; flavour < N_FLAVOURS; flavour++)
        if (way.cost.peak < 0.8 * kind->plain.peak &&
            (kind->regions[flavour].n_measures == 0 ||
             score (kind, &way, flavour) < score (kind, &kind->regions[flavour], flavour)))
          kind->regions[flavour] = way;
      if (way.cost.peak > 0.9 * MIN (last_peak, kind->plain.peak))
        return TRUE;
      last_peak = way.cost.peak;
    }
  return !isinf (last_peak);
}

/* Each axis alone, and then each inside an earlier one. */
static void
try_regions (Trial *self)
{
  const HrCourse *course = self->solver->course;
  const HrTarget *target = hr_program_get_target (course->baseline);
  guint last = self->stretch->end - 1;
  HrMeasure measures[2] = { { 0 } };
  const HrShape *in, *out;
  const HrNode *node;

  while (last > self->stretch->start && course->are_views[last])
    last--;
  node = course->entries[last];
  if (node->rule == NULL || node->n_inputs == 0 || node->outputs[0] == HR_NONE)
    return;
  last -= self->stretch->start;
  in = &hr_graph_get_tensor (course->graph, node->inputs[0])->shape;
  out = &hr_graph_get_tensor (course->graph, node->outputs[0])->shape;
  for (int axis = 0; axis < out->rank; axis++)
    {
      measures[1] = (HrMeasure){ 0, last, .axis = axis };
      if (!try_sizes (self, &measures[1], 1, out->dims[axis]))
        continue;
      for (measures[0].lanes = 1; measures[0].size > 0; measures[0].lanes = target->threads)
        {
          try_sizes (self, measures, 2, out->dims[axis]);
          if (measures[0].lanes == target->threads || !target->is_cpu)
            break;
        }
      measures[0] = (HrMeasure){ 0, last, MAX (out->dims[axis] / 32, 1), axis };
    }
  for (int axis = 0; !node->rule->regroups && axis < in->rank; axis++)
    {
      int factor = (int) node->rule->inputs[0].factors[axis];

      measures[0] = (HrMeasure){ 0, last, .axis = axis, .accumulate = TRUE };
      if (factor != HR_NO_FACTOR && node->rule->factors[factor].kind == HR_FACTOR_REDUCED)
        try_sizes (self, measures, 1, in->dims[axis]);
    }
}

static double
get_gain (const Stretch *stretch, Flavour flavour)
{
  const Kind *kind = stretch->kind;

  return kind != NULL && kind->regions[flavour].n_measures > 0
             ? kind->plain.peak - kind->regions[flavour].cost.peak
             : 0;
}

/* The stretch inside that gains most as a region, and overlaps none of @measures' regions. */
static const Stretch *
find_best_inner (const Trial *self, Flavour flavour, const GArray *measures)
{
  const Stretch *outer = self->stretch, *best = NULL;

  for (const Stretch *inner = outer;
       inner-- > (const Stretch *) self->solver->stretches->data && inner->start < outer->end;)
    {
      gboolean is_free = inner->end <= outer->end &&
                         get_gain (inner, flavour) > (best != NULL ? get_gain (best, flavour) : 0);

      for (guint i = 1; is_free && i < measures->len; i++)
        is_free = inner->end <= outer->start + g_array_index (measures, HrMeasure, i).first ||
                  inner->start > outer->start + g_array_index (measures, HrMeasure, i).last;
      best = is_free ? inner : best;
    }
  return best;
}

static gboolean
are_same_measures (const HrMeasure *a, const HrMeasure *b, guint count)
{
  for (guint i = 0; i < count; i++)
    if (a[i].first != b[i].first || a[i].last != b[i].last || a[i].size != b[i].size ||
        a[i].axis != b[i].axis || a[i].accumulate != b[i].accumulate || a[i].lanes != b[i].lanes)
      return FALSE;
  return TRUE;
}

/* The whole as one range: bare, with its highest hills as regions, and with all of them. */
static void
try_ranges (Trial *self)
{
  HrMeasure range = { 0, self->stretch->end - 1 - self->stretch->start };
  Way last = { 0 };

  if (range.last == 0 || try_way (self, &range, 1).cost.saved >= self->kind->plain.saved)
    return;
  for (Flavour flavour = 0; flavour < N_FLAVOURS; flavour++)
    {
      g_autoptr (GArray) measures = g_array_new (FALSE, FALSE, sizeof (HrMeasure));
      double top = 0;

      g_array_append_val (measures, range);
      for (const Stretch *inner;
           (inner = find_best_inner (self, flavour, measures)) != NULL &&
           get_gain (inner, flavour) >= top * (flavour == FLAVOUR_FAST ? 0.6 : 0.05);)
        {
          const Way *way = &inner->kind->regions[flavour];

          top = MAX (top, get_gain (inner, flavour));
          for (guint i = 0; i < way->n_measures; i++)
            {
              HrMeasure region = way->measures[i];

              region.first += inner->start - self->stretch->start;
              region.last += inner->start - self->stretch->start;
              g_array_append_val (measures, region);
            }
        }
      if (measures->len > 1 &&
          (measures->len != last.n_measures ||
           !are_same_measures ((const HrMeasure *) measures->data, last.measures, measures->len)))
        last = try_way (self, (const HrMeasure *) measures->data, measures->len);
    }
}

static const Kind *
find_kind (Solver *self, const Stretch *stretch, gboolean plain_only)
{
  guint64 hash = hr_course_hash (self->course, stretch->start, stretch->end);
  g_autoptr (HrStretch) excerpt = NULL;
  Trial trial = { self, stretch };
  Kind *kind;

  for (guint i = 0; i < self->pinned->len; i++)
    if (g_array_index (self->pinned, HrMeasure, i).first - stretch->start <
        stretch->end - stretch->start)
      hash += (guint64) stretch->start + 1;
  kind = g_hash_table_lookup (self->kinds, &hash);
  if (kind != NULL)
    return kind;
  trial.excerpt = excerpt = hr_stretch_new (self->course, stretch->start, stretch->end);
  trial.kind = kind = hr_pool_new0 (self->pool, Kind, 1);
  kind->hash = hash;
  kind->ways = hr_pool_new_array (self->pool, sizeof (Way));
  g_hash_table_insert (self->kinds, &kind->hash, kind);
  if (!weigh (&trial, NULL, 0, &kind->plain))
    return kind;
  g_array_append_val (kind->ways,
                      ((Way){ { kind->plain.peak, kind->plain.saved, kind->plain.incoming } }));
  if (plain_only ||
      kind->plain.peak < TRIFLE * (double) hr_program_get_peak_bytes (self->course->baseline))
    return kind;
  if (stretch->rank <= MAX_RANK_FOR_REGIONS &&
      kind->plain.peak >
          1.5 * (self->course->widths[stretch->start] + self->course->widths[stretch->end]))
    try_regions (&trial);
  try_ranges (&trial);
  return kind;
}

/* The best ways found so far to go on from one place. */
typedef struct
{
  HrFrontPoint point; /* with no decision yet */
  Choice choice;
} Arrival;

typedef struct
{
  Arrival *buckets; /* the first is the smallest of all */
  guint low, high;
  gsize n_choices;
  guint n_halvings; /* of the buckets to a doubling */
} Arrivals;

static void
arrive (Arrivals *self, const HrCourse *course, const Stretch *stretch, const Way *way,
        const HrFront *rest)
{
  double own = way->cost.peak + MAX (course->gradient_widths[stretch->end] - way->cost.incoming, 0);

  for (guint i = 0; i < rest->count; i++)
    {
      const HrFrontPoint *point = &rest->points[i];
      Arrival arrival = { { MAX (own, way->cost.saved + point->bytes),
                            way->cost.seconds + point->seconds },
                          { course, stretch->start, way, (const Choice *) point->decision } };
      guint bucket =
          hr_f32_to_bits ((float) arrival.point.bytes + 1) >> BUCKET_SHIFT >> self->n_halvings;
      Arrival *smallest = &self->buckets[0];

      if (smallest->choice.way == NULL || arrival.point.bytes < smallest->point.bytes ||
          (arrival.point.bytes == smallest->point.bytes &&
           arrival.point.seconds < smallest->point.seconds))
        *smallest = arrival;
      if (self->buckets[bucket].choice.way == NULL ||
          arrival.point.seconds < self->buckets[bucket].point.seconds)
        self->buckets[bucket] = arrival;
      self->low = MIN (self->low, bucket);
      self->high = MAX (self->high, bucket);
    }
}

/* After @n_entries of the forward pass. The caller frees the points. */
static HrFront
settle (Arrivals *self, guint n_entries, HrPool *pool)
{
  GArray *points = g_array_new (FALSE, FALSE, sizeof (HrFrontPoint));
  guint count;
  double fastest = INFINITY;

  for (guint bucket = 0; bucket <= self->high; bucket = MAX (bucket + 1, self->low))
    {
      Arrival *arrival = &self->buckets[bucket];

      if (arrival->choice.way != NULL && arrival->point.seconds < fastest)
        {
          fastest = arrival->point.seconds;
          arrival->point.decision = arrival->choice.way->n_measures > 0
                                        ? hr_pool_dup (pool, &arrival->choice, 1, sizeof (Choice))
                                        : (gconstpointer) arrival->choice.rest;
          self->n_choices += arrival->choice.way->n_measures > 0;
          g_array_append_val (points, arrival->point);
        }
      arrival->choice.way = NULL;
    }
  *self = (Arrivals){ self->buckets, N_BUCKETS, 0, self->n_choices,
                      MAX (self->n_halvings, hr_front_get_halvings (self->n_choices, n_entries)) };
  count = points->len;
  return (HrFront){ count, (HrFrontPoint *) g_array_free (points, FALSE) };
}

HrFront
hr_solve_training (const HrProgram *baseline, const HrPlan *pinned, HrPool *pool,
                   const HrProgress *progress)
{
  g_autoptr (GHashTable) kinds = g_hash_table_new (g_int64_hash, g_int64_equal);
  g_autofree Arrival *buckets = g_new0 (Arrival, N_BUCKETS);
  Solver self = { hr_course_new (baseline, pool),
                  pool,
                  hr_pool_new_array (pool, sizeof (HrMeasure)),
                  hr_pool_new_array (pool, sizeof (guint)),
                  hr_pool_new_array (pool, sizeof (Stretch)),
                  kinds };
  guint n_entries = self.course->n_entries;
  g_autofree HrFront *fronts = g_new0 (HrFront, n_entries + 1);
  HrFront front;
  Arrivals arrivals = { buckets, N_BUCKETS, 0 };

  for (guint i = 0; i < pinned->regions->len; i++)
    add_pinned (&self, hr_plan_get_region (pinned, i));
  for (guint i = 0; i < pinned->recomputed->len; i++)
    add_pinned (&self, &(HrRegion){ hr_plan_get_recompute (pinned, i)->from,
                                    hr_plan_get_recompute (pinned, i)->to });
  find_places (&self);
  find_stretches (&self);
  fronts[n_entries] = (HrFront){ 1, g_new0 (HrFrontPoint, 1) };
  fronts[n_entries].points->seconds = hr_program_get_seconds (baseline);
  for (guint i = 0, at = self.places->len - 1; i < self.stretches->len && !hr_should_stop (NULL);
       i++)
    {
      Stretch *stretch = &g_array_index (self.stretches, Stretch, i);
      gboolean cancelled = hr_progress_is_cancelled (progress, NULL);

      /* Once cancelled, it only finds its way to the start. */
      if (!cancelled || arrivals.high == 0)
        stretch->kind = find_kind (&self, stretch, cancelled);
      for (guint k = 0; stretch->kind != NULL && k < stretch->kind->ways->len; k++)
        arrive (&arrivals, self.course, stretch, &g_array_index (stretch->kind->ways, Way, k),
                &fronts[stretch->end]);
      if (i + 1 < self.stretches->len && stretch[1].start == stretch->start)
        continue;
      fronts[stretch->start] = settle (&arrivals, n_entries - stretch->start, pool);
      /* No earlier stretch reaches this far. */
      if (--at + MAX_PLACES < self.places->len)
        hr_front_clear (&fronts[g_array_index (self.places, guint, at + MAX_PLACES)]);
      hr_progress_report (progress, 0.8 * i / self.stretches->len,
                          _ ("Looking for what to recompute"));
    }
  front = (HrFront){ fronts[0].count,
                     hr_pool_dup (pool, fronts[0].points, fronts[0].count, sizeof (HrFrontPoint)) };
  for (guint i = 0; i <= n_entries; i++)
    hr_front_clear (&fronts[i]);
  self.course->baseline = NULL;
  return front;
}

void
hr_training_point_apply (const HrFrontPoint *point, HrPlan *plan)
{
  for (const Choice *choice = (const Choice *) point->decision; choice != NULL;
       choice = choice->rest)
    hr_course_add_measures (choice->course, choice->start, choice->way->measures,
                            choice->way->n_measures, plan);
}
