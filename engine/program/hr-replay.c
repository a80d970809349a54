/* A program's requests for memory, played through another runtime's allocator. */
#include "engine/program/hr-program-private.h"

#include "engine/base/hr-stop.h"
#include "engine/rules/hr-node.h"

#define N_RUNS 3
/* Steps to play in one run. Past that, loops take fewer turns with larger pieces. */
#define MAX_STEPS 100000.0
/* Stands for the small tensors of shape arithmetic, in a run and in each turn of a loop. */
#define SMALL_BYTES 1024
/* Primers are worth their nodes if they save this, and a thirtieth of the arena. */
#define LEAST_PRIMED_SAVING ((guint64) 4 << 20)

/* Of the blocks of loops' bodies, whose small tensors leave gaps that are not played. */
#define WARY_SCALE 1.25
/* A tensor is small beside one this many times its size. */
#define SMALL_RATIO 16

typedef enum
{
  LOOSE = 1 << 0,
  PATTERNED = 1 << 1,
} Group;

typedef struct
{
  const HrProgram *program;
  HrPool *pool;
  guint *births, *deaths;         /* by step: the first of a list of buffers */
  guint *next_birth, *next_death; /* by buffer */
  guint8 *groups;                 /* likewise */
  HrGrant *grants;
  GArray **pieces; /* HrGrant, or NULL */
  gint64 most_turns;
  guint64 small_bytes, input_bytes;

  /* By one more than the loop, with 0 for the whole program. */
  guint64 *blocks; /* the bytes of its memory pattern */
  guint8 *has_run;
  guint64 doubt; /* by which the first may be larger */

  /* What is being played. */
  HrAllocator *allocator;
  gboolean lays_out, has_patterns;
  double frame_scale;
  const HrPrimers *primers;
  guint64 peak;
  guint peak_step; /* the last that raised that */
} Replay;

static const HrProgramLoop *
get_loop (const HrProgram *program, guint index)
{
  return index < program->loops->len ? &g_array_index (program->loops, HrProgramLoop, index) : NULL;
}

/* Lists what each step asks for and gives back. A buffer lives on in its heirs. */
static void
list_requests (Replay *self)
{
  const HrProgram *program = self->program;
  guint count = program->buffers->len;
  guint8 *inherits = hr_pool_new0 (self->pool, guint8, count);

  for (guint i = 0; i < count; i++)
    if (hr_program_get_request (program, i)->heir != HR_NONE)
      inherits[hr_program_get_request (program, i)->heir] = TRUE;
  for (guint i = count; i-- > 0;)
    {
      const HrRequest *request = hr_program_get_request (program, i);
      const HrBuffer *buffer = hr_program_get_buffer (program, i);
      guint birth = request->kind == HR_REQUEST_PIECES ? request->step : buffer->first_step,
            last = i;

      self->input_bytes += request->kind == HR_REQUEST_NONE ? buffer->bytes : 0;
      if (inherits[i] || request->kind == HR_REQUEST_NONE)
        continue;
      while (hr_program_get_request (program, last)->heir != HR_NONE)
        last = hr_program_get_request (program, last)->heir;
      if (request->kind == HR_REQUEST_PIECES)
        self->pieces[i] = hr_pool_new_array (self->pool, sizeof (HrGrant));
      self->groups[i] = request->kind == HR_REQUEST_PLANNED ||
                                (program->options.unrolls && request->kind == HR_REQUEST_PIECES)
                            ? PATTERNED
                            : LOOSE;
      self->next_birth[i] = self->births[birth];
      self->births[birth] = i;
      self->next_death[i] = self->deaths[hr_program_get_buffer (program, last)->last_step];
      self->deaths[hr_program_get_buffer (program, last)->last_step] = i;
    }
}

/* The most turns of any one loop that keep a run within MAX_STEPS. */
static gint64
limit_turns (const HrProgram *program)
{
  for (gint64 most = 4096;; most /= 2)
    {
      double steps = 0;

      for (guint i = 0; i < program->loops->len; i++)
        {
          double own = get_loop (program, i)->last_step - get_loop (program, i)->first_step + 1;

          for (const HrProgramLoop *loop = get_loop (program, i); loop != NULL;
               loop = get_loop (program, loop->parent))
            own *= (double) MIN (loop->n_chunks, most);
          steps += own;
        }
      if (steps <= MAX_STEPS || most == 4)
        return most;
    }
}

static gboolean
computes_sizes (const HrProgram *program)
{
  for (guint id = 0; id < hr_graph_get_n_tensors (program->graph); id++)
    if (hr_graph_get_tensor (program->graph, id)->kind == HR_TENSOR_CONSTANT &&
        hr_graph_get_tensor (program->graph, id)->from_inputs)
      return TRUE;
  return program->loops->len > 0;
}

static Replay
replay_new (const HrProgram *program, HrPool *pool)
{
  guint n_steps = program->steps->len + 1, n_buffers = program->buffers->len;
  Replay self = { program,
                  pool,
                  hr_pool_new_ids (pool, n_steps),
                  hr_pool_new_ids (pool, n_steps),
                  hr_pool_new_ids (pool, n_buffers),
                  hr_pool_new_ids (pool, n_buffers),
                  hr_pool_new0 (pool, guint8, n_buffers),
                  hr_pool_new0 (pool, HrGrant, n_buffers),
                  hr_pool_new0 (pool, GArray *, n_buffers),
                  limit_turns (program),
                  program->table->is_dense && computes_sizes (program) ? SMALL_BYTES : 0,
                  0,
                  hr_pool_new0 (pool, guint64, program->loops->len + 1),
                  hr_pool_new0 (pool, guint8, program->loops->len + 1),
                  .frame_scale = 1 };

  list_requests (&self);
  return self;
}

/* Convolutions and fused attention leave small allocations of their own on top of the heap. */
static gboolean
leaves_something (const HrNode *node)
{
  return node->def->op_class == HR_OP_CLASS_CONV ||
         (node->source != NULL && hr_source_is_plain_attention (node->source));
}

/* Of the buffers that @step starts, those of the loop @owner, which may be HR_NONE. */
static void
take (Replay *self, guint step, guint owner, Group played)
{
  for (guint i = self->births[step]; i != HR_NONE; i = self->next_birth[i])
    {
      const HrBuffer *buffer = hr_program_get_buffer (self->program, i);

      if (!(self->groups[i] & played))
        continue;
      if (self->pieces[i] != NULL &&
          g_array_index (self->program->steps, HrStep, step).loop == owner)
        {
          HrGrant piece = hr_allocator_take (
              self->allocator,
              buffer->bytes /
                  (guint64) MIN (get_loop (self->program, owner)->n_chunks, self->most_turns));

          g_array_append_val (self->pieces[i], piece);
        }
      else if (self->pieces[i] == NULL && buffer->loop == owner)
        self->grants[i] = hr_allocator_take (self->allocator, buffer->bytes);
    }
  if (leaves_something (hr_graph_get_node (
          self->program->graph, g_array_index (self->program->steps, HrStep, step).node)))
    hr_allocator_pin (self->allocator);
  if (hr_allocator_get_peak (self->allocator) > self->peak)
    self->peak_step = step;
  self->peak = hr_allocator_get_peak (self->allocator);
}

static void
give (Replay *self, guint step, guint owner, Group played)
{
  for (guint i = self->deaths[step]; i != HR_NONE; i = self->next_death[i])
    {
      if (hr_program_get_buffer (self->program, i)->loop != owner || !(self->groups[i] & played))
        continue;
      if (self->pieces[i] == NULL)
        hr_allocator_give (self->allocator, self->grants[i]);
      for (guint k = 0; self->pieces[i] != NULL && k < self->pieces[i]->len; k++)
        hr_allocator_give (self->allocator, g_array_index (self->pieces[i], HrGrant, k));
      if (self->pieces[i] != NULL)
        g_array_set_size (self->pieces[i], 0);
    }
}

static void play_graph (Replay *self, guint owner, gboolean is_shorter);

/* Plays the steps of the loop @owner, or of the whole program, once. */
static void
play_steps (Replay *self, guint owner, Group played)
{
  const HrProgram *program = self->program;
  const HrProgramLoop *own = get_loop (program, owner);

  for (guint step = own != NULL ? own->first_step : 0;
       step < (own != NULL ? own->last_step + 1 : program->steps->len); step++)
    {
      guint inner = g_array_index (program->steps, HrStep, step).loop;

      take (self, step, owner, played);
      if (inner != owner)
        {
          const HrProgramLoop *loop;

          while ((loop = get_loop (program, inner))->parent != owner)
            inner = loop->parent;
          for (gint64 turn = 0;
               turn < MIN (loop->n_chunks, self->most_turns) && !hr_should_stop (NULL); turn++)
            if (program->options.unrolls)
              play_steps (self, inner, played);
            else if (!self->lays_out)
              play_graph (self, inner,
                          !loop->has_halo && loop->extent % loop->size != 0 &&
                              turn + 1 == MIN (loop->n_chunks, self->most_turns));
          step = loop->last_step;
        }
      give (self, step, owner, played);
    }
}

static void
prime (Replay *self, gboolean has_block)
{
  const HrPrimers *primers = self->primers;
  gboolean is_loose_first = primers->loose < primers->block;
  HrGrant block;

  hr_allocator_give (
      self->allocator,
      hr_allocator_take (self->allocator, has_block ? 0 : self->program->primers.gap));
  hr_allocator_give (self->allocator,
                     hr_allocator_take (self->allocator, is_loose_first ? primers->loose : 0));
  block = hr_allocator_take (self->allocator, has_block ? 0 : primers->block);
  hr_allocator_give (self->allocator,
                     hr_allocator_take (self->allocator, is_loose_first ? 0 : primers->loose));
  hr_allocator_give (self->allocator, block);
}

/* Once a graph has run, it asks for its pattern's block. The tensors of a last, shorter chunk do
 * not go there. A loop with halos has a pattern for each of its ends. */
static void
play_graph (Replay *self, guint owner, gboolean is_shorter)
{
  gboolean has_block = self->has_patterns && self->has_run[owner + 1];
  gboolean fills_block = has_block && !is_shorter;
  guint64 bytes = has_block ? self->blocks[owner + 1] : self->small_bytes;
  HrGrant block;

  if (owner != HR_NONE)
    bytes = (guint64) MIN ((double) bytes * self->frame_scale, 0x1p62);
  else if (has_block)
    bytes = MAX (bytes + (self->frame_scale > 1 ? self->doubt : 0),
                 self->primers->block + self->program->primers.gap + self->small_bytes);
  block = (fills_block ? hr_allocator_take : hr_allocator_reserve) (self->allocator, bytes);
  if (owner == HR_NONE)
    prime (self, has_block);
  play_steps (self, owner, fills_block ? LOOSE : LOOSE | PATTERNED);
  hr_allocator_give (self->allocator, block);
  self->has_run[owner + 1] = TRUE;
}

static guint64
grow_once (guint64 bytes, guint64 *last)
{
  return G_MAXINT64;
}

/* The bytes that a group takes, with each buffer in the smallest gap that holds it, or on top. The
 * patterned are those of @owner alone. */
static guint64
lay_out (Replay *self, guint owner, Group group)
{
  static const HrAllocatorRules rules = { 64, grow_once, 1, .ends_at_mark = TRUE };
  g_autoptr (HrAllocator) allocator = hr_allocator_new (&rules, TRUE);

  self->allocator = allocator;
  self->lays_out = group == PATTERNED;
  self->peak = 0;
  memset (self->has_run, 0, self->program->loops->len + 1);
  self->frame_scale = 1;
  if (owner == HR_NONE && self->lays_out && self->program->primers.gap > 0)
    {
      HrGrant gap = hr_allocator_take (allocator, self->program->primers.gap);

      hr_allocator_take (allocator, 1);
      hr_allocator_give (allocator, gap);
    }
  play_steps (self, owner, group);
  self->allocator = NULL;
  self->lays_out = FALSE;
  return self->peak + self->small_bytes;
}

static guint64
play_runs (Replay *self, const HrPrimers *primers, double frame_scale)
{
  const HrProgram *program = self->program;
  gboolean recomputes = hr_graph_get_training (program->graph) != NULL &&
                        hr_nest_get_graph (program->nest) != program->graph;
  g_autoptr (HrAllocator) allocator =
      hr_allocator_new (!program->target.is_cpu ? program->table->gpu_allocator
                        : recomputes            ? program->table->recomputing_allocator
                                                : program->table->cpu_allocator,
                        program->target.is_cpu);

  memset (self->has_run, 0, program->loops->len + 1);
  self->allocator = allocator;
  self->primers = primers;
  self->frame_scale = frame_scale;
  for (guint run = 0; run < N_RUNS; run++)
    play_graph (self, HR_NONE, FALSE);
  self->allocator = NULL;
  /* Code is shared between processes, so it is not let outweigh a small model's tensors. */
  return self->input_bytes + hr_allocator_get_peak (allocator) +
         (program->target.is_cpu
              ? MIN (program->table->code_bytes, hr_allocator_get_peak (allocator) / 4)
              : 0);
}

/* A little more in a loop can tip the arena into a new region, so that counts too. */
static guint64
play_warily (Replay *self, const HrPrimers *primers, guint64 enough)
{
  guint64 bytes = play_runs (self, primers, 1), other;

  if (bytes >= enough || self->program->loops->len == 0 || !self->has_patterns)
    return bytes;
  other = play_runs (self, primers, WARY_SCALE);
  return other > bytes + bytes / 8 ? other : bytes;
}

/* Gives the room that the small tensors of the main block need. Large ones that nearly fit each
 * other's places may come to need one place more. */
static guint64
survey_block (Replay *self)
{
  const HrProgram *program = self->program;
  g_autofree guint8 *groups = g_memdup2 (self->groups, program->buffers->len);
  guint64 largest = 0, room, region;

  for (guint i = 0; i < program->buffers->len; i++)
    if (groups[i] == PATTERNED && hr_program_get_buffer (program, i)->loop == HR_NONE)
      largest = MAX (largest, hr_program_get_buffer (program, i)->bytes);
  for (guint i = 0; i < program->buffers->len; i++)
    {
      guint64 bytes = hr_program_get_buffer (program, i)->bytes;

      if (groups[i] == PATTERNED && hr_program_get_buffer (program, i)->loop == HR_NONE &&
          bytes < largest && bytes > largest - largest / 8)
        self->doubt = largest;
      if (bytes > largest / SMALL_RATIO)
        self->groups[i] = LOOSE;
    }
  room = lay_out (self, HR_NONE, PATTERNED);
  memcpy (self->groups, groups, program->buffers->len);
  room = largest >= LEAST_PRIMED_SAVING ? MIN (room + room / 8, largest / 4) : 0;
  /* Its region later holds what is not in the block. One request that finds no room there adds a
   * region as large as the block's, so a gap that nearly fills it asks for the next size. */
  region = (guint64) 1 << g_bit_storage (room);
  return room >= LEAST_PRIMED_SAVING && 3 * room > 2 * region ? region + region / 64 : room;
}

/* The best is one region for the block and one for all else, or else one for both. */
static void
choose_primers (HrProgram *program, Replay *replay)
{
  guint64 block = replay->blocks[0] - program->primers.gap,
          loose = lay_out (replay, HR_NONE, LOOSE), plain = program->arena_bytes;
  /* The least that makes a region twice the block's, and half of it. */
  guint64 region = (guint64) 1 << g_bit_storage (replay->blocks[0]), twice = region + region / 64,
          half = region / 4 + region / 64;
  const HrPrimers choices[] = { { block },        { block, loose }, { block, half },
                                { block, twice }, { twice },        { twice, loose },
                                { 0, loose },     { 0, twice },     { 0, 2 * twice } };

  for (gsize i = 0; i < G_N_ELEMENTS (choices); i++)
    {
      guint64 enough = MIN (program->arena_bytes - program->arena_bytes / 100,
                            plain - MAX (LEAST_PRIMED_SAVING, plain / 30));
      guint64 bytes = choices[i].block + choices[i].loose < enough
                          ? play_warily (replay, &choices[i], enough)
                          : enough;

      if (bytes < enough)
        {
          program->arena_bytes = bytes;
          program->primers = (HrPrimers){ choices[i].block, choices[i].loose, program->primers.gap,
                                          program->primers.step };
        }
    }
}

void
hr_program_replay (HrProgram *self)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  Replay replay;
  gboolean primes;

  hr_program_reuse_buffers (self);
  replay = replay_new (self, pool);
  replay.has_patterns = self->table->has_pattern;
  primes = replay.has_patterns && self->loops->len > 0 && !self->options.unrolls &&
           !self->options.no_primers;
  if (primes)
    self->primers.gap = survey_block (&replay);
  for (guint i = self->options.unrolls ? 1 : self->loops->len + 1; replay.has_patterns && i-- > 0;)
    replay.blocks[i] = lay_out (&replay, i - 1, PATTERNED);
  self->primers.step = replay.peak_step;
  self->arena_bytes = play_warily (&replay, &self->primers, G_MAXUINT64);
  if (primes && replay.blocks[0] < G_MAXINT64 / 4 && self->arena_bytes > 2 * LEAST_PRIMED_SAVING)
    choose_primers (self, &replay);
}

guint64
hr_program_get_unpatterned_bytes (const HrProgram *self)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  Replay replay;

  if (!self->table->has_pattern)
    return self->arena_bytes;
  replay = replay_new (self, pool);
  return play_runs (&replay, &self->primers, 1);
}
