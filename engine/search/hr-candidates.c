/* The regions worth trying in a sequence.
 *
 * What a loop cannot shrink is what it holds whole: its inputs, its outputs and whatever passes by.
 * A region is kept only if that is less than for any way to cover the same nodes with shorter
 * regions and plain steps. In most models few pass. Where layers read all the earlier ones, each
 * longer region holds a little less, and a lower effort tries only some of them. */
#include "engine/search/hr-sequence.h"

#include "engine/chunk/hr-recompute.h"
#include "engine/rules/hr-node.h"
#include "engine/search/hr-marks.h"
#include "engine/search/hr-repeats.h"

/* Entries that a region may span; more where it ends on an unusually narrow place. */
#define WINDOW 112
#define LONG_WINDOW 4096
/* Axes at least this long are taken as equally good at shrinking a chunk. */
#define FINE_EXTENT 64
/* A sequence this short is searched without shortcuts. */
#define SHORT_SEQUENCE 12
/* A region this short is tried at any effort. */
#define SHORT_REGION 8
/* The work of following an axis through an entry. */
#define TRACE_WORK 4

typedef struct
{
  HrCandidate candidate;
  double held;
  double gain;     /* what it could take off its highest entry, times its length */
  gint64 fineness; /* 0 if it cannot stand in for another */
  gboolean has_halo;
  guint next; /* the one found before it with the same first entry, or HR_NONE */
} Found;

/* How the loop being grown reads a store. */
typedef struct
{
  guint stamp;
  gboolean held, spendable;
  gboolean is_alike; /* it is read in the shape of the output, which could then take its place */
} Reading;

typedef struct
{
  HrWorld *world;
  HrSequence *sequence;
  guint *nodes;
  double *live, *heights, *store_bytes;
  double peak;
  double *best; /* by first entry: the least that covering up to the current last one holds */
  guint *heads; /* by first entry: the latest Found */
  GArray *found;

  Reading *readings;
  guint stamp;
  double held;
  guint n_spendable;
} Finder;

static gboolean
allocates (const HrEntry *entry)
{
  return !entry->is_view && !entry->in_place;
}

static gboolean
is_exhaustive (const Finder *self)
{
  return self->sequence->depth == 0 && self->sequence->n_entries <= SHORT_SEQUENCE;
}

/* The bytes that only this view keeps alive, and does not show. A loop that ends on it writes just
 * the rest. */
static double
get_unviewed_bytes (const Finder *self, guint index)
{
  const HrSequence *sequence = self->sequence;
  const HrEntry *entry = &sequence->entries[index];
  int store = entry->is_view && !entry->is_fused && entry->node->n_outputs == 1
                  ? entry->operands[0].store
                  : -1;

  if (store < 0 || hr_graph_get_tensor (self->world->graph, entry->node->inputs[0])->n_readers > 1)
    return 0;
  return MAX (hr_amount_get (&entry->operands[0].bytes, &sequence->nominal, sequence->depth) -
                  hr_amount_get (&entry->operands[entry->node->n_inputs].bytes, &sequence->nominal,
                                 sequence->depth),
              0);
}

/* A region ends where memory has just fallen, or is about to rise. */
static gboolean
is_end (const Finder *self, guint last)
{
  const HrSequence *sequence = self->sequence;
  guint next = last + 1;

  if (hr_node_is_rebuilt (sequence->entries[last].node) || sequence->entries[last].is_fused)
    return FALSE;
  if (is_exhaustive (self) || sequence->entries[last].is_view)
    return is_exhaustive (self) || get_unviewed_bytes (self, last) > 0;
  while (next < sequence->n_entries && sequence->entries[next].is_view)
    next++;
  return next == sequence->n_entries || allocates (&sequence->entries[next]) ||
         self->live[last + 1] < self->live[last] * 0.98;
}

static guint
get_window (const Finder *self, guint last, gboolean carries)
{
  const HrEntry *entries = self->sequence->entries;
  guint first = last;

  /* Rows may be carried through the whole model. */
  if (carries && last + 1 == self->sequence->n_entries)
    return MIN (last + 1, LONG_WINDOW);
  /* What is rebuilt for an op comes with it, however much that is. */
  while (first > 0 && entries[first - 1].node->position == entries[last].node->position)
    first--;
  if (last - first >= WINDOW)
    return last + 1 - first;
  for (guint i = last > WINDOW ? last - WINDOW : 0; i <= last; i++)
    if (self->sequence->depth > 0 || self->live[i] <= 2 * self->live[last + 1])
      return MIN (last + 1, WINDOW);
  return MIN (last + 1, LONG_WINDOW);
}

/* Grows the loop backwards by one member. */
static void
add_member (Finder *self, guint index, const HrMember *member, guint last, double output_bytes,
            gboolean carries)
{
  const HrEntry *entry = &self->sequence->entries[index];
  const HrNode *end = self->sequence->entries[last].node;
  const HrShape *shape =
      &hr_node_get_output (self->world->graph, end, hr_node_get_first_output (end))->shape;

  for (guint i = entry->node->n_inputs + entry->node->n_outputs; i-- > 0;)
    {
      int store = entry->operands[i].store;
      Reading *reading = store >= 0 ? &self->readings[store] : NULL;
      gboolean is_input = i < entry->node->n_inputs;

      if (reading == NULL || self->sequence->stores[store].last > (int) last ||
          (!is_input && entry->is_view))
        continue;
      if (reading->stamp != self->stamp)
        *reading = (Reading){ self->stamp, FALSE, self->store_bytes[store] == output_bytes };
      self->n_spendable -= reading->held && reading->spendable && reading->is_alike;
      self->held += (is_input - reading->held) * self->store_bytes[store];
      reading->held = is_input;
      reading->is_alike |=
          is_input &&
          hr_shape_equal (&hr_node_get_input (self->world->graph, entry->node, i)->shape, shape);
      reading->spendable &= member->inputs[i].axis >= 0 && (member->inputs[i].span == 0 || carries);
      self->n_spendable += reading->held && reading->spendable && reading->is_alike;
    }
}

/* The bytes of a member's result that no chunk size shrinks: the rows that it carries, or all of it
 * if a chunk reads both its ends. @shares are those of the smallest chunk. */
static double
get_stuck_bytes (const Finder *self, const HrEntry *entry, const HrMember *member,
                 const double *shares)
{
  double share = member->held != 0 ? shares[member->held + 1]
                 : member->outputs[0].axis >= 0 && member->outputs[0].extent >= FINE_EXTENT &&
                         shares[member->outputs[0].span] == 1
                     ? 1
                     : 0;

  return entry->is_view ? 0
                        : share * hr_amount_get (&entry->operands[entry->node->n_inputs].bytes,
                                                 &self->sequence->nominal, self->sequence->depth);
}

/* The least held by a plain step or a shorter region at @first, and the best cover of the rest. */
static double
get_best_cover (const Finder *self, guint first, guint last, gint64 fineness)
{
  double best = MAX (self->heights[first], self->best[first + 1]);

  for (guint at = self->heads[first]; at != HR_NONE;
       at = g_array_index (self->found, Found, at).next)
    {
      const Found *other = &g_array_index (self->found, Found, at);

      if (other->candidate.last < last && other->fineness >= fineness)
        best = MIN (best, MAX (other->held, self->best[other->candidate.last + 1]));
    }
  return best;
}

/* Strips along a second side of a picture are no better than along the first. */
static gboolean
has_twin (const Finder *self, const Found *found)
{
  const Found *other =
      self->heads[found->candidate.first] != HR_NONE
          ? &g_array_index (self->found, Found, self->heads[found->candidate.first])
          : NULL;

  return other != NULL && found->has_halo && other->has_halo &&
         other->candidate.seed.carries == found->candidate.seed.carries &&
         other->candidate.last == found->candidate.last && other->held <= found->held &&
         other->candidate.seed.cut.extent >= found->candidate.seed.cut.extent;
}

/* A region's first op brings along the copies rebuilt for it. Gives that op, if @first starts such
 * a bundle. */
static guint
find_bundle_end (const HrSequence *sequence, guint first, gboolean *allocating)
{
  guint position = sequence->entries[first].node->position;

  *allocating = FALSE;
  if (first > 0 && (sequence->entries[first - 1].node->position == position ||
                    sequence->entries[first - 1].is_fused))
    return HR_NONE;
  for (guint i = first; i < sequence->n_entries && sequence->entries[i].node->position == position;
       i++)
    {
      *allocating |= allocates (&sequence->entries[i]) || sequence->entries[i].is_fused;
      if (!hr_node_is_rebuilt (sequence->entries[i].node))
        return i;
    }
  return HR_NONE;
}

/* Inside a loop, a region has to lower that loop's peak by a good part to be worth a level of its
 * own. */
static gboolean
is_worth_nesting (const Finder *self, double held, double height)
{
  return self->sequence->depth == 0 ||
         (held <= 0.6 * height &&
          height >= (self->sequence->depth == 1 ? 0.02 : 0.999) * self->peak);
}

/* A long region is costly to solve, so it has to hold much less than its rivals, or start the
 * model. */
static double
get_needed_share (guint first, guint last)
{
  return last - first < WINDOW || first < SHORT_SEQUENCE ? 0.99 : 0.5;
}

/* Where an axis is two merged ones that part further back, a region that reaches back there splits
 * the outer one. Gives the length of the inner one, or 0. */
static gint64
get_straddle (const HrRefusal *stop)
{
  return stop != NULL ? stop->straddle : 0;
}

/* @stops, by entry from the window's start, say where the axis that @seed is a part of was stopped;
 * else NULL. */
static void
try_trace (Finder *self, guint last, const HrSeed *seed, const HrTrace *trace,
           const HrRefusal *const *stops)
{
  const HrSequence *sequence = self->sequence;
  const HrEntry *end = &sequence->entries[last];
  guint start = last + 1 - get_window (self, last, seed->carries);
  gint64 fineness = MIN (seed->cut.extent, FINE_EXTENT);
  double output_bytes = hr_amount_get (&end->operands[end->node->n_inputs].bytes,
                                       &sequence->nominal, sequence->depth),
         height = 0, stuck = 0;
  g_autofree double *shares = g_new (double, 2 * (gsize) trace->n_spans);
  gboolean has_halo = FALSE;
  guint earliest = 0;

  hr_trace_get_shares (trace, 1, shares, shares + trace->n_spans);
  while (trace->places[earliest] != HR_PLACE_INSIDE)
    earliest++;
  self->stamp++;
  self->held = self->live[last + 1] - get_unviewed_bytes (self, last);
  self->n_spendable = 0;
  self->best[last + 1] = 0;

  for (guint first = last + 1; first-- > start + earliest;)
    {
      const HrEntry *entry = &sequence->entries[first];
      const HrMember *member = &trace->members[first - start];
      Found found = { { first, last, 0, *seed },
                      .fineness = seed->accumulate ? 0 : fineness,
                      .next = self->heads[first] };
      gboolean allocating;

      if (self->world->taken != NULL && self->world->taken[entry->node->position])
        return;
      if (trace->places[first - start] == HR_PLACE_INSIDE)
        {
          if (!hr_entry_can_nest (entry, sequence->depth, member))
            return;
          add_member (self, first, member, last, output_bytes, seed->carries);
          stuck = MAX (stuck,
                       get_stuck_bytes (self, entry, member, shares) + (seed->carries ? stuck : 0));
          has_halo |= seed->carries ? member->held != 0
                                    : entry->node->n_inputs > 0 && member->inputs[0].span != 0;
        }
      height = MAX (height, self->heights[first]);
      self->best[first] = get_best_cover (self, first, last, fineness);

      found.has_halo = has_halo;
      found.candidate.from = find_bundle_end (sequence, first, &allocating);
      found.held = self->held + stuck -
                   (self->n_spendable > 0 && !seed->accumulate && hr_world_overwrites (self->world)
                        ? output_bytes
                        : 0);
      if (found.candidate.from == HR_NONE || (seed->carries && !has_halo) ||
          (stops != NULL && stops[found.candidate.from - start] == NULL) ||
          trace->places[found.candidate.from - start] != HR_PLACE_INSIDE ||
          (!is_exhaustive (self) &&
           (!allocating || found.held >= get_needed_share (first, last) * self->best[first])))
        continue;
      self->best[first] = MIN (self->best[first], found.held);
      if ((has_twin (self, &found) && !is_exhaustive (self)) ||
          !is_worth_nesting (self, found.held, height))
        continue;
      found.gain = (height - found.held) * (last - first + 1);
      self->heads[first] = self->found->len;
      g_array_append_val (self->found, found);
    }
}

/* Returns whether it met a window. */
static gboolean
try_seed (Finder *self, guint last, HrSeed seed, HrPool *pool)
{
  guint count = get_window (self, last, seed.carries);
  const HrRefusal **stops = NULL;
  gboolean has_halo = FALSE;

  for (;;)
    {
      HrRefusal *refusal = hr_pool_new0 (pool, HrRefusal, 1);
      const HrRefusal **own = hr_pool_new0 (pool, const HrRefusal *, count);
      gint64 straddle = 0;
      HrTrace trace;
      gboolean passed = hr_tracer_run (self->world->tracer, self->nodes + last + 1 - count, count,
                                       &seed, pool, &trace, refusal);

      self->world->work += TRACE_WORK * (guint64) count;
      if (passed)
        try_trace (self, last, &seed, &trace, stops);
      has_halo |= passed && trace.n_spans > 1;
      for (guint i = count; i-- > 0;)
        {
          const HrRefusal *stop = stops != NULL && stops[i] == NULL ? NULL
                                  : passed                          ? trace.stops[i]
                                                                    : refusal;

          straddle = straddle != 0 ? straddle : get_straddle (stop);
          own[i] = straddle != 0 && get_straddle (stop) == straddle ? stop : NULL;
        }
      if (straddle == 0 || seed.cut.extent == straddle)
        return has_halo;
      seed.cut =
          (HrCut){ seed.cut.axis, 0, 1, seed.cut.extent / straddle, seed.cut.inner * straddle };
      stops = own;
    }
}

/* Spares tracing where no region could pass is_worth_nesting(). Strips of a picture are cut again
 * only as a whole, into tiles, unless they hold a steep hill. */
static gboolean
may_nest (const Finder *self, guint last)
{
  double height = 0;

  if (self->sequence->depth == 0)
    return TRUE;
  for (guint i = last + 1 - get_window (self, last, FALSE); i <= last; i++)
    height = MAX (height, self->heights[i]);
  if (self->sequence->has_halo && last + 1 < self->sequence->n_entries &&
      self->live[last + 1] > 0.4 * self->heights[last])
    return FALSE;
  return is_worth_nesting (self, self->live[last + 1], height);
}

static void
try_end (Finder *self, guint last)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  const HrNode *node = self->sequence->entries[last].node;
  HrSeed seed;

  if (node->rule == NULL)
    return;
  for (gboolean accumulate = FALSE; accumulate <= TRUE; accumulate++)
    for (int axis = 0; hr_seed_init (&seed, self->world->graph, node,
                                     hr_node_get_first_output (node), axis, accumulate);
         axis++)
      if (seed.cut.extent > 1 && try_seed (self, last, seed, pool) && !accumulate &&
          self->world->carries && self->sequence->depth == 0)
        {
          seed.carries = TRUE;
          try_seed (self, last, seed, pool);
        }
}

static guint64
mix_amount (guint64 hash, const HrAmount *amount)
{
  return hr_hash_mix (hr_hash_mix (hash, (guint64) MIN (amount->whole, 0x1p63)),
                      (guint64) amount->spans[0] << 32 | (guint64) amount->spans[1] << 16 |
                          amount->spans[2]);
}

static guint64
hash_seed (const HrSeed *seed)
{
  return hr_hash_mix (hr_hash_mix (1, seed->accumulate + 2 * seed->carries),
                      seed->cut.axis + HR_MAX_RANK * seed->cut.inner);
}

/* Equal for repeats of a block: the same ops on the same sizes, joined in the same way. */
static guint64
hash_candidate (const Finder *self, const HrCandidate *candidate)
{
  const HrSequence *sequence = self->sequence;
  guint64 hash = hash_seed (&candidate->seed);

  for (guint index = candidate->first; index <= candidate->last; index++)
    {
      const HrEntry *entry = &sequence->entries[index];

      hash = mix_amount (
          hr_hash_mix (hr_hash_mix (hash, hr_node_hash_kind (self->world->graph, entry->node)),
                       entry->is_view * 2 + hr_node_is_rebuilt (entry->node)),
          &entry->flops);
      for (guint i = 0; i < entry->node->n_inputs + entry->node->n_outputs; i++)
        {
          const HrStore *store =
              entry->operands[i].store >= 0 ? &sequence->stores[entry->operands[i].store] : NULL;

          hash = mix_amount (hash, &entry->operands[i].bytes);
          if (store == NULL)
            continue;
          hash = hr_hash_mix (hash, store->made >= (int) candidate->first
                                        ? store->made - candidate->first
                                        : HR_NONE);
          hash = mix_amount (hr_hash_mix (hash, store->last <= (int) candidate->last
                                                    ? store->last - candidate->first
                                                    : HR_NONE),
                             &store->bytes);
        }
    }
  return hash;
}

/* Equal for regions that cut the same axis, and start and end near one another for their length. */
static guint64
hash_neighbourhood (const HrCandidate *candidate, guint fineness)
{
  guint scale = g_bit_storage (candidate->last - candidate->first);
  guint cell = MAX ((1U << (scale - 1)) / fineness, 1);
  guint64 hash = hr_hash_mix (hash_seed (&candidate->seed), scale);

  return hr_hash_mix (hr_hash_mix (hash, candidate->first / cell), candidate->last / cell);
}

/* Leaves the region that gains most in each neighbourhood. */
static void
thin_out (Finder *self, guint fineness)
{
  g_autoptr (GHashTable) best = g_hash_table_new (g_int64_hash, g_int64_equal);
  g_autofree guint64 *hashes = g_new (guint64, self->found->len + 1);
  Found *found = (Found *) self->found->data;
  guint kept = 0;

  for (guint i = 0; i < self->found->len; i++)
    {
      const Found *rival;

      hashes[i] = hash_neighbourhood (&found[i].candidate, fineness);
      rival = g_hash_table_lookup (best, &hashes[i]);
      if (rival == NULL || found[i].gain > rival->gain)
        g_hash_table_insert (best, &hashes[i], &found[i]);
    }
  for (guint i = 0; i < self->found->len; i++)
    if (found[i].candidate.last - found[i].candidate.first < SHORT_REGION ||
        g_hash_table_lookup (best, &hashes[i]) == &found[i])
      found[kept++] = found[i];
  g_array_set_size (self->found, kept);
}

static void
keep_candidates (Finder *self)
{
  HrSequence *sequence = self->sequence;
  g_autoptr (GHashTable) latest = g_hash_table_new (g_int64_hash, g_int64_equal);
  g_autofree guint64 *hashes = g_new (guint64, self->found->len + 1);

  sequence->candidates = hr_pool_new0 (self->world->pool, HrCandidate, self->found->len);
  for (guint i = 0; i < self->found->len && !hr_world_is_stopped (self->world); i++)
    {
      HrCandidate *candidate = &sequence->candidates[sequence->n_candidates++], *repeated;

      *candidate = g_array_index (self->found, Found, i).candidate;
      hashes[i] = hash_candidate (self, candidate);
      repeated = g_hash_table_lookup (latest, &hashes[i]);
      candidate->split = repeated != NULL ? repeated->split : sequence->n_splits++;
      candidate->is_first = repeated == NULL;
      candidate->is_last = TRUE;
      if (repeated != NULL)
        repeated->is_last = FALSE;
      g_hash_table_insert (latest, &hashes[i], candidate);
      self->world->work += candidate->last - candidate->first + 1;
    }
  sequence->splits = hr_pool_new0 (self->world->pool, HrSplit *, sequence->n_splits);
}

void
hr_sequence_find_candidates (HrWorld *world, HrSequence *sequence)
{
  g_autoptr (HrPool) pool = NULL;
  guint n_entries = sequence->n_entries;
  Finder self = { world, sequence };

  if (sequence->searched)
    return;
  sequence->searched = TRUE;
  pool = hr_pool_new ();
  self.found = hr_pool_new_array (pool, sizeof (Found));
  self.nodes = hr_pool_new0 (pool, guint, n_entries);
  self.heads = hr_pool_new0 (pool, guint, n_entries);
  self.live = hr_pool_new0 (pool, double, n_entries + 1);
  self.heights = hr_pool_new0 (pool, double, n_entries);
  self.best = hr_pool_new0 (pool, double, n_entries + 1);
  self.store_bytes = hr_pool_new0 (pool, double, sequence->n_stores);
  self.readings = hr_pool_new0 (pool, Reading, sequence->n_stores);

  hr_sequence_measure (sequence, &sequence->nominal, self.live, self.heights);
  for (guint i = 0; i < sequence->n_stores; i++)
    self.store_bytes[i] =
        hr_amount_get (&sequence->stores[i].bytes, &sequence->nominal, sequence->depth);
  for (guint i = 0; i < n_entries; i++)
    {
      self.nodes[i] = sequence->entries[i].node->id;
      self.heads[i] = HR_NONE;
      self.peak = MAX (self.peak, self.heights[i]);
    }
  for (guint last = 0; last < n_entries && !hr_world_is_stopped (world); last++)
    if (is_end (&self, last) && may_nest (&self, last))
      try_end (&self, last);
  if (world->effort->fineness > 0 && !is_exhaustive (&self))
    thin_out (&self, world->effort->fineness);
  keep_candidates (&self);
}
