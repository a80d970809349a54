#include "engine/search/hr-solve.h"

#include "engine/base/hr-stop.h"
#include "engine/chunk/hr-recompute.h"
#include "engine/program/hr-cost.h"
#include "engine/search/hr-marks.h"

/* A frame below this share of what is held whole is not worth shrinking. */
#define NEGLIGIBLE 0.004
/* No plan shrinks the outputs, such as a cache. So bytes are told apart, and found negligible, by
 * what they add to this share of those. */
#define OUTPUT_SHARE 0.8
/* Nor is a frame below this share worth a loop inside its loop. */
#define NOT_WORTH_NESTING 0.02
/* A region has to gain this share of its own time, and of an average step's, or else be needed for
 * memory. */
#define REGION_PENALTY 0.01
#define STEP_PENALTY 0.5
/* Of its time, for a frame as large as the loop's inputs and outputs. See add_join(). */
#define FRAME_PENALTY 0.3
/* An export rebuilds a tensor only inside loops, so doing it outside counts as this much slower. */
#define UNBUILT_PENALTY 20
/* The work allowed at one effort: this for any graph, and no more for any one of its regions, */
#define BASE_WORK ((guint64) 36 << 20)
/* and this for each entry. */
#define ENTRY_WORK 2048
/* The work of trying one size, besides its operands'. */
#define SIZE_WORK 24

/* The last is not limited, since its work is in proportion to the graph. */
static const HrEffort efforts[] = {
  { 0, HR_SEARCH_DEPTH },
  { 1, HR_SEARCH_DEPTH },
  { 1, 2 },
  { 1, 1 },
};

/* Where a sequence runs: inside which chunks, and on how many threads. */
typedef struct
{
  HrShares largest, mean;
  guint threads;
  double held; /* bytes outside the loops around */
} Setting;

typedef struct
{
  HrWorld *world;
  const HrCalibration *calibration;
  const HrFixedStretch *fixed;
  guint n_fixed;
  const HrSequence *whole;
  guint64 allowance;    /* the world's work at which this effort is given up */
  guint64 length, done; /* in entries: of the whole's splits, and of those begun */
  double step_seconds;  /* an average one's, with no plan */
  double output_bytes;  /* see OUTPUT_SHARE */
} Solver;

/* A split's ways to run in one setting. Its decisions count from the region's first entry. */
typedef struct
{
  HrFront front;      /* one block, with its decisions; empty if it is not solved */
  double input_bytes; /* alive at its start, and used by it */
} Solution;

/* The caller frees the points. The decisions are in the world's pool. */
static HrFront solve_sequence (Solver *self, HrSequence *sequence, const Setting *setting);

static double
get_entry_seconds (const Solver *self, const HrEntry *entry, const Setting *setting, guint depth)
{
  HrWork work = { entry->node->def->op_class, .in_place = entry->in_place };

  if (entry->is_view && !entry->is_fused)
    return 0;
  work.flops = hr_amount_get (&entry->flops, &setting->mean, depth);
  for (guint i = 0; i < entry->node->n_inputs + entry->node->n_outputs; i++)
    {
      double bytes = hr_amount_get (&entry->operands[i].bytes, &setting->mean, depth);

      hr_work_add_operand (&work, self->calibration, bytes * entry->operands[i].elements_per_byte,
                           bytes, i >= entry->node->n_inputs);
    }
  if (!self->world->baseline->table->is_own)
    hr_work_adapt (&work, self->world->baseline, entry->node);
  return hr_cost_get_seconds (self->calibration, &work, setting->threads);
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

      if (body->stores[i].is_carried)
        seconds += hr_cost_get_copy_seconds (
            self->calibration, hr_amount_get (bytes, &setting->mean, body->depth),
            hr_amount_get (bytes, &setting->mean, body->depth), setting->threads);
      if (body->stores[i].is_copy)
        seconds += hr_cost_get_copy_seconds (
            self->calibration, hr_amount_get (bytes, &setting->mean, body->depth),
            hr_amount_get (bytes, &setting->mean, body->depth - 1), setting->threads);
      if (body->stores[i].last == (int) body->n_entries)
        seconds += hr_cost_get_write_seconds (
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

/* About half of @size, or if @is_fine 0.7 of it, in even chunks of a size that suits vector units.
 */
static gint64
get_next_size (gint64 extent, gint64 size, gboolean is_fine)
{
  for (gint64 n_chunks = 2;;
       n_chunks += !is_fine ? n_chunks : n_chunks / (n_chunks % 3 == 0 ? 3 : 2))
    {
      gint64 next = (extent + n_chunks - 1) / n_chunks;
      gint64 multiple = next >= 96 ? 16 : next >= 40 ? 8 : 1;

      next = (next + multiple - 1) / multiple * multiple;
      if (next < size)
        return next;
    }
}

/* Pieces that are padded to one length make a stack that fits no gap of the tensor's own size. */
static gint64
prefer_divisor (gint64 extent, gint64 size)
{
  for (gint64 n_chunks = (extent + size - 1) / size,
              most = MIN (n_chunks + n_chunks / 3, n_chunks + 64);
       n_chunks <= most; n_chunks++)
    if (extent % n_chunks == 0)
      return extent / n_chunks;
  return size;
}

/* Adds the ways to run a loop's chunks of one size on so many lanes. */
static void
add_chunk_points (Solver *self, const HrSplit *split, const Setting *outer, Setting *inner,
                  gint64 size, double plain_bytes, guint lanes, gboolean nests, GArray *points)
{
  HrSequence *body = split->parts[HR_PLACE_INSIDE];
  HrFrontPoint plain = { 0 };
  HrFront front = { 1, &plain };
  g_autofree HrFrontPoint *solved = NULL;
  double writes, rounds = hr_cost_get_rounds (self->calibration,
                                              hr_spans_count_chunks (split->trace.spans, size),
                                              lanes, outer->threads);

  self->world->work += SIZE_WORK + body->n_operands;
  inner->threads = lanes > 1 ? 1 : outer->threads;
  if (nests)
    solved = (front = solve_sequence (self, body, inner)).points;
  else
    plain = (HrFrontPoint){ plain_bytes, get_plain_seconds (self, body, inner) };
  writes = get_write_seconds (self, split, inner);
  for (const HrFrontPoint *chunk = front.points; chunk < front.points + front.count; chunk++)
    {
      HrDecision decision = { chunk->decision, size, .lanes = lanes };
      HrFrontPoint point = { chunk->bytes * lanes,
                             (chunk->seconds + writes) * rounds * (1 + REGION_PENALTY),
                             hr_pool_dup (self->world->pool, &decision, 1, sizeof decision) };

      g_array_append_val (points, point);
    }
}

/* The loop alone: its frames' bytes, and its time. Each decision has only a size and lanes, and the
 * earlier ones are the body's. The caller frees the points. */
static HrFront
solve_loop (Solver *self, const HrSplit *split, const Setting *outer, double held)
{
  HrSequence *body = split->parts[HR_PLACE_INSIDE];
  const HrTrace *trace = &split->trace;
  g_autofree double *shares = g_new (double, 2 * (gsize) trace->n_spans);
  GArray *points = g_array_new (FALSE, FALSE, sizeof (HrFrontPoint));
  guint n_points;
  gint64 extent = trace->spans[0].extent;
  gboolean is_serial = trace->accumulator != HR_NONE || hr_spans_carry (trace->spans);
  guint lanes =
      self->world->baseline->target.is_cpu && !is_serial && self->world->baseline->table->is_own
          ? outer->threads
          : 1;
  Setting inner = *outer;
  double last_bytes = G_MAXDOUBLE;

  inner.held = held;
  held = MAX (held - self->output_bytes, held * (1 - OUTPUT_SHARE));
  inner.largest.shares[body->depth - 1] = shares;
  inner.mean.shares[body->depth - 1] = shares + trace->n_spans;
  for (gint64 size = extent, round = extent, turn = 0; size > 1 && last_bytes > NEGLIGIBLE * held;
       turn++)
    {
      double bytes;
      gboolean nests;

      round = get_next_size (extent, round, split->tails->len > 0);
      size = self->world->baseline->table->is_dense ? prefer_divisor (extent, round) : round;
      hr_trace_get_shares (trace, size, shares, shares + trace->n_spans);
      bytes = get_plain_bytes (body, &inner) +
              add_amounts ((HrAmount *) split->tails->data, split->tails->len, &inner, body->depth);
      /* Halos, or a running total, have come to fill the frame. */
      if (bytes > (split->tails->len > 0 ? 0.995 : 0.95) * last_bytes && size > 4)
        break;
      last_bytes = bytes;

      /* Inner loops are tried at every other size, and in an outermost loop's lanes at every size.
       */
      nests = body->depth < self->world->effort->depth && !is_serial &&
              bytes > NOT_WORTH_NESTING * held;
      add_chunk_points (self, split, outer, &inner, size, bytes, 1,
                        nests && (turn % 2 == 1 || size == 1), points);
      if (lanes > 1 && (extent + size - 1) / size >= lanes)
        add_chunk_points (self, split, outer, &inner, size, bytes, lanes,
                          nests && (body->depth == 1 || size == 1), points);
    }
  n_points = points->len;
  return hr_front_from_points ((HrFrontPoint *) g_array_free (points, FALSE), n_points,
                               HR_FRONT_STEPS, 0);
}

static guint
count_decisions (const HrDecision *decision)
{
  guint count = 0;

  for (; decision != NULL; decision = decision->earlier)
    count++;
  return count;
}

/* Copies @chain to @room, which it moves on, as decisions that come after @earlier. Their entries
 * become those that @part was taken from, if there is one, and then move by @shift. */
static const HrDecision *
append_decisions (HrDecision **room, const HrDecision *earlier, const HrDecision *chain,
                  const HrSequence *part, int shift)
{
  HrDecision *copies = *room;
  guint count = count_decisions (chain);

  for (guint i = count; i-- > 0; chain = chain->earlier)
    {
      copies[i] = *chain;
      copies[i].earlier = i > 0 ? &copies[i - 1] : earlier;
      copies[i].from = (part != NULL ? part->entries[chain->from].parent : chain->from) + shift;
      copies[i].to = (part != NULL ? part->entries[chain->to].parent : chain->to) + shift;
    }
  *room += count;
  return count > 0 ? &copies[count - 1] : earlier;
}

/* The decisions of a region's parts, by HrPlace. */
typedef const HrDecision *Parts[3];

/* Gives the points of @front, whose decisions are indices of @parts, decisions of their own: the
 * region, and then those in each of its parts. */
static HrFront
join_parts (const HrFront *front, const Parts *parts, const HrCandidate *candidate,
            const HrSplit *split)
{
  gsize n_decisions = 0;
  HrFrontPoint *points;
  HrDecision *room;

  for (guint i = 0; i < front->count; i++)
    for (HrPlace place = HR_PLACE_BEFORE; place <= HR_PLACE_AFTER; place++)
      n_decisions += count_decisions (parts[GPOINTER_TO_UINT (front->points[i].decision)][place]);
  points = g_malloc (front->count * sizeof (HrFrontPoint) + n_decisions * sizeof (HrDecision));
  room = (HrDecision *) (points + front->count);
  for (guint i = 0; i < front->count; i++)
    {
      const HrDecision *const *own = parts[GPOINTER_TO_UINT (front->points[i].decision)];

      *room = (HrDecision){
        NULL,
        own[HR_PLACE_INSIDE]->size * candidate->seed.cut.inner,
        candidate->from - candidate->first,
        candidate->last - candidate->first,
        own[HR_PLACE_INSIDE]->lanes,
        (gint8) candidate->seed.cut.axis,
        (guint8) candidate->seed.accumulate,
        (guint8) hr_spans_carry (split->trace.spans),
      };
      points[i] = (HrFrontPoint){ front->points[i].bytes, front->points[i].seconds, room++ };
      for (HrPlace place = HR_PLACE_BEFORE; place <= HR_PLACE_AFTER; place++)
        points[i].decision = append_decisions (
            &room, points[i].decision, place == HR_PLACE_INSIDE ? own[place]->earlier : own[place],
            split->parts[place], -(int) split->first);
    }
  return (HrFront){ front->count, points };
}

/* The stack of the pieces is made once the last chunk is gone. Outside loops, it and its copy lie
 * in the memory pattern's block, and the pieces and frames of all loops share what lies beside
 * that. One figure cannot hold both, so a world counts the pieces or does not. Either way a frame
 * costs memory even where the block has room, which shows here as time. */
static void
add_join (const Solver *self, const HrSplit *split, const Setting *setting, guint depth,
          double input_bytes, HrFront *loop)
{
  double bytes = add_amounts ((HrAmount *) split->joined->data, split->joined->len, setting, depth);

  if (split->joined->len == 0)
    return;
  for (HrFrontPoint *point = loop->points; point < loop->points + loop->count; point++)
    {
      point->seconds *=
          1 + FRAME_PENALTY * point->bytes / (setting->held + input_bytes + bytes + 1);
      point->seconds +=
          2 * hr_cost_get_copy_seconds (self->calibration, bytes, bytes, setting->threads);
      point->bytes =
          depth > 0
              ? MAX (point->bytes, bytes)
              : point->bytes + (self->world->counts_pieces ? bytes : MAX (split->join_surplus, 0));
    }
  *loop = hr_front_from_points (loop->points, loop->count, HR_FRONT_STEPS, 0);
}

/* The whole region, without the bytes that merely pass by. @live are the bytes at its start. */
static Solution
solve_split (Solver *self, HrSequence *sequence, const HrCandidate *candidate,
             const Setting *setting, double live)
{
  const HrSplit *split = sequence->splits[candidate->split];
  guint depth = sequence->depth;
  g_autoptr (GArray) points = NULL, ways = NULL;
  HrFront fronts[3], front;
  double offsets[3], input_bytes;
  HrFrontWalk walk = { fronts, 3, offsets };

  if (split == NULL)
    split = sequence->splits[candidate->split] =
        hr_sequence_split (self->world, sequence, candidate);
  if (split == NULL)
    return (Solution){ 0 };
  input_bytes = add_amounts (split->inputs, split->n_inputs, setting, depth);
  for (HrPlace place = HR_PLACE_BEFORE; place <= HR_PLACE_AFTER; place++)
    {
      offsets[place] = split->parts[place] != NULL
                           ? add_amounts ((HrAmount *) split->held[place]->data,
                                          split->held[place]->len, setting, depth)
                           : 0;
      if (place == HR_PLACE_INSIDE)
        fronts[place] = solve_loop (self, split, setting,
                                    setting->held + (live - input_bytes) + offsets[place]);
      else
        fronts[place] = split->parts[place] != NULL
                            ? solve_sequence (self, split->parts[place], setting)
                            : (HrFront){ 1, g_new0 (HrFrontPoint, 1) };
    }

  add_join (self, split, setting, depth, input_bytes, &fronts[HR_PLACE_INSIDE]);
  points = g_array_new (FALSE, FALSE, sizeof (HrFrontPoint));
  ways = g_array_new (FALSE, FALSE, sizeof (Parts));
  while (hr_front_walk_next (&walk))
    {
      HrFrontPoint point = { walk.bytes,
                             walk.seconds + (depth == 0 ? STEP_PENALTY * self->step_seconds : 0),
                             GUINT_TO_POINTER (ways->len) };
      Parts parts;

      for (HrPlace place = HR_PLACE_BEFORE; place <= HR_PLACE_AFTER; place++)
        parts[place] = fronts[place].points[walk.at[place]].decision;
      g_array_append_vals (ways, parts, 1);
      g_array_append_val (points, point);
    }
  for (HrPlace place = HR_PLACE_BEFORE; place <= HR_PLACE_AFTER; place++)
    g_free (fronts[place].points);
  front = hr_front_from_points ((HrFrontPoint *) points->data, points->len, HR_FRONT_STEPS, 0);
  return (Solution){ join_parts (&front, (const Parts *) ways->data, candidate, split),
                     input_bytes };
}

/* A region of the whole is solved just once, so all that went into it can go. The effort is given
 * up early if the regions so far have taken far more than their share of the allowance. */
static Solution
solve_outer_split (Solver *self, HrSequence *sequence, const HrCandidate *candidate,
                   const Setting *setting, double live)
{
  HrWorld *world = self->world;
  HrPool *outer_pool = world->pool;
  g_autoptr (HrPool) pool = hr_pool_new ();
  Solution solution;

  self->done += candidate->last - candidate->first + 1;
  if (self->allowance != G_MAXUINT64)
    world->work_limit =
        MIN (world->work + BASE_WORK,
             (guint64) ((double) self->allowance *
                        MIN (0.25 + 2 * (double) self->done / (double) self->length, 1)));
  world->pool = pool;
  solution = solve_split (self, sequence, candidate, setting, live);
  world->pool = outer_pool;
  sequence->splits[candidate->split] = NULL;
  if (world->work <= world->work_limit)
    world->work_limit = self->allowance;
  return solution;
}

/* A way to reach a place: a point at an earlier one, and then a region or plain steps. */
typedef struct
{
  const HrDecision *earlier;
  const HrDecision *region; /* or NULL */
  guint first;              /* the region's first entry */
} Way;

/* The dynamic programme over one sequence. A place is before an entry, or after the last. */
typedef struct
{
  HrFront *fronts;     /* by place, for the entries before it; empty once it is needed no more */
  guint *needed;       /* by place: the last place that a candidate leads to from it, or itself */
  Solution *solutions; /* by split; likewise */
  GArray *points;      /* arriving at the current place; their decisions are indices of @ways */
  GArray *ways;
  gsize n_decisions;
  guint n_halvings; /* of the steps of its fronts */
  double base;
} Programme;

static void
arrive (Programme *self, guint first, const HrFront *later, double offset)
{
  const HrFront fronts[] = { self->fronts[first], *later };
  const double offsets[] = { 0, offset };
  HrFrontWalk walk = { fronts, 2, offsets };

  while (hr_front_walk_next (&walk))
    {
      Way way = { fronts[0].points[walk.at[0]].decision, later->points[walk.at[1]].decision,
                  first };
      HrFrontPoint point = { walk.bytes, walk.seconds, GUINT_TO_POINTER (self->ways->len) };

      g_array_append_val (self->ways, way);
      g_array_append_val (self->points, point);
    }
}

/* Only the ways that survive are given decisions. */
static void
settle (Programme *self, guint place, HrWorld *world)
{
  HrFront front;

  self->n_halvings = MAX (self->n_halvings, hr_front_get_halvings (self->n_decisions, place));
  world->work += self->points->len;
  front = hr_front_from_points ((HrFrontPoint *) self->points->data, self->points->len,
                                HR_FRONT_STEPS >> self->n_halvings, self->base);
  for (guint i = 0; i < front.count; i++)
    {
      const Way *way =
          &g_array_index (self->ways, Way, GPOINTER_TO_UINT (front.points[i].decision));
      guint count = count_decisions (way->region);
      HrDecision *room = count > 0 ? hr_pool_new0 (world->pool, HrDecision, count) : NULL;

      self->n_decisions += count;
      front.points[i].decision =
          count > 0 ? append_decisions (&room, way->earlier, way->region, NULL, (int) way->first)
                    : way->earlier;
    }
  self->fronts[place] =
      (HrFront){ front.count, g_memdup2 (front.points, front.count * sizeof (HrFrontPoint)) };
  g_array_set_size (self->points, 0);
  g_array_set_size (self->ways, 0);
}

/* Adds an entry that runs outside any region of the search's to @plain. */
static void
add_plain (const Solver *self, const HrSequence *sequence, guint index, double height,
           const Setting *setting, HrFrontPoint *plain)
{
  const HrEntry *entry = &sequence->entries[index];
  guint position = entry->node->position;

  if (self->world->taken == NULL || !self->world->taken[position])
    {
      plain->bytes = MAX (plain->bytes, height);
      plain->seconds += get_entry_seconds (self, entry, setting, sequence->depth) *
                        (sequence->depth == 0 && hr_node_is_rebuilt (entry->node) &&
                                 !self->world->baseline->table->is_own
                             ? UNBUILT_PENALTY
                             : 1);
      return;
    }
  for (guint i = 0; i < self->n_fixed; i++)
    if (entry->node->original == self->fixed[i].last)
      {
        plain->bytes = MAX (plain->bytes, self->fixed[i].bytes);
        plain->seconds += self->fixed[i].seconds;
      }
}

/* Frees what no candidate after those from @first up to @end needs. */
static void
let_go (Programme *self, const HrCandidate *first, const HrCandidate *end)
{
  for (const HrCandidate *candidate = first; candidate < end; candidate++)
    {
      if (candidate->is_last)
        hr_front_clear (&self->solutions[candidate->split].front);
      if (self->needed[candidate->first] == candidate->last + 1)
        hr_front_clear (&self->fronts[candidate->first]);
    }
}

/* Once stopped, what has been solved is still put to use. */
static void
take_candidate (Solver *self, Programme *programme, HrSequence *sequence,
                const HrCandidate *candidate, const Setting *setting, double live)
{
  Solution *solution = &programme->solutions[candidate->split];

  if (candidate->is_first && !hr_world_is_stopped (self->world))
    *solution = (sequence == self->whole ? solve_outer_split
                                         : solve_split) (self, sequence, candidate, setting, live);
  if (solution->front.count > 0)
    arrive (programme, candidate->first, &solution->front, live - solution->input_bytes);
}

static void
mark_needed (const HrSequence *sequence, guint *needed)
{
  for (const HrCandidate *candidate = sequence->candidates;
       candidate < sequence->candidates + sequence->n_candidates; candidate++)
    needed[candidate->first] = needed[candidate->last + 1] = candidate->last + 1;
  needed[sequence->n_entries] = sequence->n_entries;
}

/* Whether the whole's front would be of no use. */
static gboolean
is_abandoned (const Solver *self, const HrSequence *sequence)
{
  return sequence == self->whole &&
         (self->world->work > self->world->work_limit || hr_should_stop (NULL));
}

static HrFront
solve_sequence (Solver *self, HrSequence *sequence, const Setting *setting)
{
  guint n_entries = sequence->n_entries, reached = 0;
  g_autofree double *live = g_new (double, 2 * (gsize) n_entries + 1);
  g_autofree HrFront *fronts = g_new0 (HrFront, n_entries + 1);
  g_autofree guint *needed = g_new0 (guint, n_entries + 1);
  g_autofree Solution *solutions = NULL;
  g_autoptr (GArray) points = g_array_new (FALSE, FALSE, sizeof (HrFrontPoint));
  g_autoptr (GArray) ways = g_array_new (FALSE, FALSE, sizeof (Way));
  Programme programme = { fronts, needed, NULL, points, ways };
  double *heights = live + n_entries + 1;
  const HrCandidate *next, *end;
  HrFrontPoint plain = { 0 };

  hr_sequence_find_candidates (self->world, sequence);
  hr_sequence_measure (sequence, &setting->largest, live, heights);
  mark_needed (sequence, needed);
  if (sequence == self->whole)
    programme.base = self->output_bytes = OUTPUT_SHARE * live[n_entries];
  programme.solutions = solutions = g_new0 (Solution, sequence->n_splits + 1);
  next = sequence->candidates;
  end = next + sequence->n_candidates;
  fronts[0] = (HrFront){ 1, g_new0 (HrFrontPoint, 1) };

  for (guint place = 1; place <= n_entries && !is_abandoned (self, sequence); place++)
    {
      const HrCandidate *first = next;

      add_plain (self, sequence, place - 1, heights[place - 1], setting, &plain);
      if (needed[place] == 0)
        continue;
      arrive (&programme, reached, &(HrFront){ 1, &plain }, 0);
      for (; next < end && next->last + 1 == place; next++)
        take_candidate (self, &programme, sequence, next, setting, live[next->first]);
      settle (&programme, place, self->world);
      let_go (&programme, first, next);
      if (needed[reached] <= place)
        hr_front_clear (&fronts[reached]);
      reached = place;
      plain = (HrFrontPoint){ 0 };
    }
  for (guint i = 0; i < n_entries; i++)
    g_free (fronts[i].points);
  for (guint i = 0; i < sequence->n_splits; i++)
    g_free (solutions[i].front.points);
  return fronts[n_entries];
}

/* Moves the decisions to @pool, with nodes of the bound graph for their entries. One that has moved
 * is left with no lanes, and points at its copy. */
static const HrDecision *
keep_decisions (const HrDecision *chain, const HrSequence *sequence, HrPool *pool)
{
  const HrDecision *kept = NULL, **link = &kept;
  HrDecision *old = (HrDecision *) chain;

  while (old != NULL && old->lanes > 0)
    {
      HrDecision *copy = hr_pool_dup (pool, old, 1, sizeof (HrDecision));

      copy->from = sequence->entries[old->from].node->original;
      copy->to = sequence->entries[old->to].node->original;
      *old = (HrDecision){ copy };
      *link = copy;
      link = &copy->earlier;
      old = (HrDecision *) copy->earlier;
    }
  *link = old != NULL ? old->earlier : NULL;
  return kept;
}

/* Searches at the world's effort. FALSE if that takes more than its allowance. */
static gboolean
attempt (Solver *self, HrSequence *whole, HrPool *pool, HrFront *front)
{
  HrWorld *world = self->world;
  HrPool *outer_pool = world->pool;
  g_autoptr (HrPool) own_pool = hr_pool_new ();
  Setting setting = { .threads = world->baseline->target.threads };
  HrSequence sequence = *whole;
  g_autofree HrFrontPoint *points = NULL;

  world->pool = own_pool;
  world->work_limit = G_MAXUINT64;
  self->whole = &sequence;
  self->step_seconds = get_plain_seconds (self, whole, &setting) / MAX (whole->n_entries, 1);
  hr_sequence_find_candidates (world, &sequence);
  world->work = self->length = self->done = 0;
  if (world->effort < &efforts[G_N_ELEMENTS (efforts) - 1])
    world->work_limit = BASE_WORK + (guint64) whole->n_entries * ENTRY_WORK;
  self->allowance = world->work_limit;
  for (guint i = 0; i < sequence.n_candidates; i++)
    if (sequence.candidates[i].is_first)
      self->length += sequence.candidates[i].last - sequence.candidates[i].first + 1;
  points = (*front = solve_sequence (self, &sequence, &setting)).points;
  world->pool = outer_pool;
  world->total_work += world->work;
  if (world->work > world->work_limit)
    return FALSE;
  front->points = hr_pool_dup (pool, points, front->count, sizeof (HrFrontPoint));
  for (guint i = 0; i < front->count; i++)
    {
      front->points[i].bytes += whole->fixed_bytes;
      front->points[i].decision = keep_decisions (points[i].decision, whole, pool);
    }
  return TRUE;
}

HrFront
hr_solve (HrWorld *world, const HrFixedStretch *fixed, guint n_fixed, HrPool *pool)
{
  Solver self = { world, &world->baseline->calibration, fixed, n_fixed };
  HrSequence *whole = hr_sequence_new (world);
  HrFront front = { 0 };

  world->effort = world->effort != NULL ? world->effort : efforts;
  while (whole != NULL && !attempt (&self, whole, pool, &front))
    world->effort++;
  return front;
}

void
hr_decision_add_regions (const HrDecision *decision, const HrGraph *graph, HrPlan *plan)
{
  g_autoptr (GPtrArray) chosen = g_ptr_array_new ();

  for (; decision != NULL; decision = decision->earlier)
    g_ptr_array_add (chosen, (gpointer) decision);
  for (guint i = chosen->len; i-- > 0;)
    {
      const HrDecision *choice = chosen->pdata[i];

      hr_plan_add_region (
          plan, &(HrRegion){
                    (char *) hr_node_get_plan_name (hr_graph_get_node (graph, choice->from), graph),
                    (char *) hr_node_get_plan_name (hr_graph_get_node (graph, choice->to), graph),
                    choice->axis, choice->size, choice->accumulate, choice->lanes,
                    .carries = choice->carries });
    }
}
