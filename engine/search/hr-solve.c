#include "engine/search/hr-solve.h"

#include "engine/memory/hr-cost.h"

/* A frame below this share of what is held whole is not worth shrinking. */
#define NEGLIGIBLE 0.004
/* Nor is a frame below this share worth a loop inside its loop. */
#define NOT_WORTH_NESTING 0.02
/* A region has to gain this share of its own time, and of an average step's, or else be needed for
 * memory. */
#define REGION_PENALTY 0.01
#define STEP_PENALTY 0.5

/* Where a sequence runs: inside which chunks, and on how many threads. */
typedef struct
{
  guint id;
  HrShares largest, mean;
  guint threads;
  double held; /* bytes outside the loops around */
} Setting;

typedef struct
{
  HrWorld *world;
  const HrCalibration *calibration;
  double op_overhead;
  const HrFixedStretch *fixed;
  guint n_fixed;
  guint n_settings;
  double step_seconds; /* an average one's, with no plan */
} Solver;

static HrFront solve_sequence (Solver *self, HrSequence *sequence, const Setting *setting);

static double
get_entry_seconds (const Solver *self, const HrEntry *entry, const Setting *setting, guint depth)
{
  HrWork work = { entry->node->def->op_class, .in_place = entry->in_place };

  if (entry->is_view)
    return self->op_overhead;
  work.flops = hr_amount_get (&entry->flops, &setting->mean, depth);
  for (guint i = 0; i < entry->node->n_inputs + entry->node->n_outputs; i++)
    {
      double bytes = hr_amount_get (&entry->operands[i].bytes, &setting->mean, depth);

      hr_work_add_operand (&work, self->calibration, bytes * entry->operands[i].elements_per_byte,
                           bytes, i >= entry->node->n_inputs);
    }
  return hr_cost_get_seconds (self->calibration, &work, setting->threads) + self->op_overhead;
}

static double
get_plain_seconds (const Solver *self, const HrSequence *sequence, const Setting *setting)
{
  double seconds = 0;

  for (guint i = 0; i < sequence->n_entries; i++)
    seconds += get_entry_seconds (self, &sequence->entries[i], setting, sequence->depth);
  return seconds;
}

static double
get_plain_bytes (const HrSequence *sequence, const Setting *setting)
{
  g_autofree double *live = g_new (double, 2 * (gsize) sequence->n_entries + 1);
  double *heights = live + sequence->n_entries + 1, peak = 0;

  hr_sequence_measure (sequence, &setting->largest, live, heights);
  for (guint i = 0; i < sequence->n_entries; i++)
    peak = MAX (peak, heights[i]);
  return peak;
}

static double
get_write_seconds (const Solver *self, const HrSplit *split, const Setting *setting)
{
  const HrSequence *body = split->parts[HR_PLACE_INSIDE];
  double seconds = 0;

  for (guint i = 0; i < body->n_stores; i++)
    {
      const HrAmount *bytes = &body->stores[i].bytes;

      if (body->stores[i].last == (int) body->n_entries)
        seconds += self->op_overhead +
                   hr_cost_get_write_seconds (
                       self->calibration, split->trace.outputs[split->trace.n_outputs - 1].combiner,
                       hr_amount_get (bytes, &setting->mean, body->depth),
                       hr_amount_get (bytes, &setting->mean, body->depth - 1), setting->threads);
    }
  return seconds;
}

static double
add_amounts (const HrAmount *amounts, guint count, const Setting *setting, guint depth)
{
  double sum = 0;

  for (guint i = 0; i < count; i++)
    sum += hr_amount_get (&amounts[i], &setting->largest, depth);
  return sum;
}

/* About half of @size, in even chunks of a size that suits vector units. */
static gint64
get_next_size (gint64 extent, gint64 size)
{
  for (gint64 n_chunks = 2;; n_chunks *= 2)
    {
      gint64 next = (extent + n_chunks - 1) / n_chunks;
      gint64 multiple = next >= 96 ? 16 : next >= 40 ? 8 : 1;

      next = (next + multiple - 1) / multiple * multiple;
      if (next < size)
        return next;
    }
}

/* Adds the ways to run a loop's chunks of one size on so many lanes. */
static void
add_chunk_points (Solver *self, const HrSplit *split, const Setting *outer, Setting *inner,
                  gint64 size, guint lanes, gboolean nests, GArray *points)
{
  HrSequence *body = split->parts[HR_PLACE_INSIDE];
  HrPoint plain = { 0 };
  HrFront front = { 1, &plain };
  double writes, rounds = hr_cost_get_rounds (self->calibration,
                                              (split->trace.spans[0].extent + size - 1) / size,
                                              lanes, outer->threads);

  inner->id = ++self->n_settings;
  inner->threads = lanes > 1 ? 1 : outer->threads;
  if (nests)
    front = solve_sequence (self, body, inner);
  else
    plain = (HrPoint){ get_plain_bytes (body, inner), get_plain_seconds (self, body, inner) };
  writes = get_write_seconds (self, split, inner);
  for (const HrPoint *chunk = front.points; chunk < front.points + front.count; chunk++)
    {
      HrDecision decision = { NULL, { NULL, chunk->decision }, size, lanes };
      HrPoint point = { chunk->bytes * lanes,
                        (chunk->seconds + writes) * rounds * (1 + REGION_PENALTY),
                        hr_pool_dup (self->world->pool, &decision, 1, sizeof decision) };

      g_array_append_val (points, point);
    }
}

/* The loop alone: its frames' bytes, and its time. Each decision has a size, lanes and the body's
 * part. */
static HrFront
solve_loop (Solver *self, const HrSplit *split, const Setting *outer, double held)
{
  HrSequence *body = split->parts[HR_PLACE_INSIDE];
  const HrTrace *trace = &split->trace;
  g_autofree double *shares = g_new (double, 2 * (gsize) trace->n_spans);
  g_autoptr (GArray) points = g_array_new (FALSE, FALSE, sizeof (HrPoint));
  gint64 extent = trace->spans[0].extent;
  gboolean is_sum = trace->accumulator != HR_NONE;
  guint lanes = self->world->baseline->target.is_cpu && !is_sum && self->op_overhead == 0
                    ? outer->threads
                    : 1;
  Setting inner = *outer;
  double last_bytes = G_MAXDOUBLE;

  inner.held = held;
  inner.largest.shares[body->depth - 1] = shares;
  inner.mean.shares[body->depth - 1] = shares + trace->n_spans;
  for (gint64 size = extent, turn = 0; size > 1 && last_bytes > NEGLIGIBLE * held; turn++)
    {
      double bytes;
      gboolean nests;

      size = get_next_size (extent, size);
      hr_trace_get_shares (trace, size, shares, shares + trace->n_spans);
      bytes = get_plain_bytes (body, &inner);
      /* Halos, or a running total, have come to fill the frame. */
      if (bytes > 0.95 * last_bytes && size > 4)
        break;
      last_bytes = bytes;

      /* Inner loops are tried at every other size, and in an outermost loop's lanes at every size.
       */
      nests = body->depth < HR_SEARCH_DEPTH && !is_sum && bytes > NOT_WORTH_NESTING * held;
      add_chunk_points (self, split, outer, &inner, size, 1, nests && (turn % 2 == 1 || size == 1),
                        points);
      if (lanes > 1 && (extent + size - 1) / size >= lanes)
        add_chunk_points (self, split, outer, &inner, size, lanes,
                          nests && (body->depth == 1 || size == 1), points);
    }
  return hr_front_new (self->world->pool, (HrPoint *) points->data, points->len);
}

/* The whole region, without the bytes that merely pass by. Its decisions name no candidate yet. */
static const HrFront *
solve_split (Solver *self, HrSplit *split, guint depth, const Setting *setting, double passing)
{
  HrPool *pool = self->world->pool;
  g_autoptr (GArray) points = NULL;
  HrPoint nothing = { 0 };
  HrFront fronts[3];
  double offsets[3];
  HrFrontWalk walk = { fronts, 3, offsets };

  if (split->solved_for == setting->id)
    return &split->front;
  for (HrPlace place = HR_PLACE_BEFORE; place <= HR_PLACE_AFTER; place++)
    {
      offsets[place] = split->parts[place] != NULL
                           ? add_amounts ((HrAmount *) split->held[place]->data,
                                          split->held[place]->len, setting, depth)
                           : 0;
      if (place == HR_PLACE_INSIDE)
        fronts[place] = solve_loop (self, split, setting, setting->held + passing + offsets[place]);
      else
        fronts[place] = split->parts[place] != NULL
                            ? solve_sequence (self, split->parts[place], setting)
                            : (HrFront){ 1, &nothing };
    }

  points = g_array_new (FALSE, FALSE, sizeof (HrPoint));
  while (hr_front_walk_next (&walk))
    {
      HrDecision *decision =
          hr_pool_dup (pool, fronts[HR_PLACE_INSIDE].points[walk.at[HR_PLACE_INSIDE]].decision, 1,
                       sizeof (HrDecision));
      HrPoint point = { walk.bytes,
                        walk.seconds + (depth == 0 ? STEP_PENALTY * self->step_seconds : 0),
                        decision };

      decision->parts[HR_PLACE_BEFORE] =
          fronts[HR_PLACE_BEFORE].points[walk.at[HR_PLACE_BEFORE]].decision;
      decision->parts[HR_PLACE_AFTER] =
          fronts[HR_PLACE_AFTER].points[walk.at[HR_PLACE_AFTER]].decision;
      g_array_append_val (points, point);
    }
  split->solved_for = setting->id;
  split->front = hr_front_new (pool, (HrPoint *) points->data, points->len);
  return &split->front;
}

/* A way to reach a place: a point at an earlier one, and then a region or plain steps. */
typedef struct
{
  const HrDecision *earlier;
  const HrCandidate *candidate;
  const HrDecision *region;
} Way;

typedef struct
{
  GArray *points; /* whose decisions are, for now, indices of ways */
  GArray *ways;
} Arrivals;

static void
arrive (Arrivals *arrivals, const HrFront *earlier, const HrFront *later, double offset,
        const HrCandidate *candidate)
{
  const HrFront fronts[] = { *earlier, *later };
  const double offsets[] = { 0, offset };
  HrFrontWalk walk = { fronts, 2, offsets };

  while (hr_front_walk_next (&walk))
    {
      Way way = { earlier->points[walk.at[0]].decision, candidate,
                  later->points[walk.at[1]].decision };
      HrPoint point = { walk.bytes, walk.seconds, GUINT_TO_POINTER (arrivals->ways->len) };

      g_array_append_val (arrivals->ways, way);
      g_array_append_val (arrivals->points, point);
    }
}

/* Only the ways that survive are given decisions. */
static HrFront
settle (Arrivals *arrivals, HrPool *pool)
{
  HrFront front = hr_front_new (pool, (HrPoint *) arrivals->points->data, arrivals->points->len);

  for (guint i = 0; i < front.count; i++)
    {
      const Way *way =
          &g_array_index (arrivals->ways, Way, GPOINTER_TO_UINT (front.points[i].decision));
      HrDecision *both;

      front.points[i].decision = way->earlier;
      if (way->candidate == NULL)
        continue;
      both = hr_pool_new0 (pool, HrDecision, 2);
      both[0] = (HrDecision){ NULL, { way->earlier, &both[1] } };
      both[1] = *way->region;
      both[1].candidate = way->candidate;
      front.points[i].decision = both;
    }
  g_array_set_size (arrivals->points, 0);
  g_array_set_size (arrivals->ways, 0);
  return front;
}

/* Adds an entry that runs outside any region of the search's to @plain. */
static void
add_plain (const Solver *self, const HrSequence *sequence, guint index, double height,
           const Setting *setting, HrPoint *plain)
{
  const HrEntry *entry = &sequence->entries[index];
  guint position = entry->node->position;

  if (self->world->taken == NULL || !self->world->taken[position])
    {
      plain->bytes = MAX (plain->bytes, height);
      plain->seconds += get_entry_seconds (self, entry, setting, sequence->depth);
      return;
    }
  for (guint i = 0; i < self->n_fixed; i++)
    if (entry->node->original == self->fixed[i].last)
      {
        plain->bytes = MAX (plain->bytes, self->fixed[i].bytes);
        plain->seconds += self->fixed[i].seconds;
      }
}

static HrFront
solve_sequence (Solver *self, HrSequence *sequence, const Setting *setting)
{
  guint n_entries = sequence->n_entries, next = 0, reached = 0;
  g_autofree double *live = g_new (double, 2 * (gsize) n_entries + 1);
  g_autofree HrFront *fronts =
      g_new0 (HrFront, n_entries + 1); /* for the entries before each place */
  g_autofree guint8 *needed = g_new0 (guint8, n_entries + 1);
  g_autoptr (GArray) points = g_array_new (FALSE, FALSE, sizeof (HrPoint));
  g_autoptr (GArray) ways = g_array_new (FALSE, FALSE, sizeof (Way));
  Arrivals arrivals = { points, ways };
  double *heights = live + n_entries + 1;
  HrPoint plain = { 0 };

  hr_sequence_find_candidates (self->world, sequence);
  hr_sequence_measure (sequence, &setting->largest, live, heights);
  for (guint i = 0; i < sequence->n_candidates; i++)
    needed[sequence->candidates[i].first] = needed[sequence->candidates[i].last + 1] = TRUE;
  fronts[0] = hr_front_new_point (self->world->pool, 0, 0);

  for (guint place = 1; place <= n_entries; place++)
    {
      add_plain (self, sequence, place - 1, heights[place - 1], setting, &plain);
      if (!needed[place] && place < n_entries)
        continue;
      arrive (&arrivals, &fronts[reached], &(HrFront){ 1, &plain }, 0, NULL);

      for (; next < sequence->n_candidates && sequence->candidates[next].last + 1 == place; next++)
        {
          const HrCandidate *candidate = &sequence->candidates[next];
          double passing = live[candidate->first] - add_amounts (candidate->split->inputs,
                                                                 candidate->split->n_inputs,
                                                                 setting, sequence->depth);

          /* Once cancelled, what has been solved is still put to use. */
          if (candidate->split->solved_for == setting->id ||
              !hr_progress_is_cancelled (self->world->progress, NULL))
            arrive (&arrivals, &fronts[candidate->first],
                    solve_split (self, candidate->split, sequence->depth, setting, passing),
                    passing, candidate);
        }
      fronts[place] = settle (&arrivals, self->world->pool);
      reached = place;
      plain = (HrPoint){ 0 };
    }
  return fronts[n_entries];
}

HrFront
hr_solve (HrWorld *world, HrSequence *sequence, const HrFixedStretch *fixed, guint n_fixed,
          double op_overhead)
{
  Solver self = { world, &world->baseline->calibration, op_overhead, fixed, n_fixed, 1 };
  Setting setting = { .id = 1, .threads = world->baseline->target.threads };

  self.step_seconds = get_plain_seconds (&self, sequence, &setting) / MAX (sequence->n_entries, 1);
  return solve_sequence (&self, sequence, &setting);
}

static const char *
get_output_name (const HrGraph *graph, const HrNode *node)
{
  guint output = 0;

  while (node->outputs[output] == HR_NONE)
    output++;
  return hr_graph_get_tensor (graph, node->outputs[output])->name;
}

/* @nodes are those that the entries stand for here; a split that repeats share was made for just
 * one of them. */
static void
add_regions (const HrDecision *decision, const HrGraph *graph, const HrNode *const *nodes,
             HrPlan *plan)
{
  g_autoptr (GPtrArray) chosen = g_ptr_array_new ();

  for (; decision != NULL; decision = decision->parts[0])
    g_ptr_array_add (chosen, (gpointer) decision->parts[1]);
  for (guint i = chosen->len; i-- > 0;)
    {
      const HrDecision *choice = chosen->pdata[i];
      const HrCandidate *candidate = choice->candidate;
      HrRegion region = {
        (char *) get_output_name (graph, nodes[candidate->from]),
        (char *) get_output_name (graph, nodes[candidate->last]),
        candidate->seed.cut.axis,
        choice->size * candidate->seed.cut.inner,
        candidate->seed.accumulate,
        choice->lanes,
      };

      hr_plan_add_region (plan, &region);
      for (HrPlace place = HR_PLACE_BEFORE; place <= HR_PLACE_AFTER; place++)
        {
          const HrSequence *part = candidate->split->parts[place];
          g_autofree const HrNode **own = NULL;

          if (choice->parts[place] == NULL)
            continue;
          own = g_new0 (const HrNode *, part->n_entries);
          for (guint k = 0; k < part->n_entries; k++)
            own[k] = nodes[part->entries[k].parent - candidate->split->first + candidate->first];
          add_regions (choice->parts[place], graph, own, plan);
        }
    }
}

void
hr_decision_add_regions (const HrDecision *decision, const HrWorld *world,
                         const HrSequence *sequence, HrPlan *plan)
{
  g_autofree const HrNode **nodes = g_new0 (const HrNode *, sequence->n_entries + 1);

  for (guint i = 0; i < sequence->n_entries; i++)
    nodes[i] = sequence->entries[i].node;
  add_regions (decision, world->graph, nodes, plan);
}
