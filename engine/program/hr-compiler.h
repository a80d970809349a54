/* What the parts of the compiler share: from a nest to a program's code, slots and buffers. */
#pragma once

#include "engine/program/hr-program-private.h"

/* A block being compiled: the whole program at depth 0, and a loop's body below. */
typedef struct
{
  const HrLoop *loop;
  guint index;       /* of the program's loop, or HR_NONE */
  guint item;        /* the one being compiled */
  guint *last_reads; /* by tensor: one more than the last item here that reads it */
  guint *slots;      /* by tensor: one more than its slot here */
  GArray *code;      /* HrInstruction */
  GArray *buffers;   /* guint: the buffers that it lays out */
  GArray *loops;     /* HrLoopCode *: the loops directly in it */
  double runs;       /* how many times a step in it takes its time */
  guint threads;
  guint first_output; /* the slot, outside, of the loop's first output; the others follow */
  guint statistics;   /* the first of a running softmax's two slots */
  guint *tails;       /* by member: the slot, outside, of the rows that it carries */
} HrCodeScope;

typedef struct
{
  HrView probe;        /* its view at the probing position */
  guint stay;          /* or HR_NONE */
  gboolean is_blocked; /* see HrHabit */
  /* Each one more than a slot, or 0: the latest copy of it, and the one made before this of the
   * same. */
  guint last_copy, earlier_copy;
} HrSlotState;

typedef struct
{
  guint depth;
  guint last_read; /* as HrCodeScope.last_reads, for any tensor in it */
} HrBufferState;

typedef struct
{
  HrProgram *program;
  const HrGraph *graph;
  HrPool *pool; /* for what the program does not keep */
  GArray *slot_states;
  GArray *buffer_states;
  GArray *
      *waiting; /* by a fused kernel's last node: the slots that its earlier nodes read, or NULL */
  guint *rebuilt_slots; /* by original tensor, for an export with loops: its slot outside those */
  gboolean packs;       /* otherwise every offset is 0 */
  HrCodeScope scopes[HR_MAX_DEPTH + 1];
  guint depth;

  HrPosition largest; /* sizes buffers */
  HrPosition mean;    /* estimates time */
  /* Decides views. Sizes that can differ in some chunk differ here, so what holds here holds for
   * all. */
  HrPosition probe;
} HrCompiler;

static inline HrCodeScope *
hr_compiler_get_scope (HrCompiler *self)
{
  return &self->scopes[self->depth];
}

static inline HrSlot *
hr_compiler_get_slot (const HrCompiler *self, guint slot)
{
  return &g_array_index (self->program->slots, HrSlot, slot);
}

static inline HrSlotState *
hr_compiler_get_slot_state (const HrCompiler *self, guint slot)
{
  return &g_array_index (self->slot_states, HrSlotState, slot);
}

static inline HrBufferState *
hr_compiler_get_buffer_state (const HrCompiler *self, guint buffer)
{
  return &g_array_index (self->buffer_states, HrBufferState, buffer);
}

/* NULL for the engine. */
static inline const HrHabit *
hr_compiler_get_habit (const HrCompiler *self, const HrNode *node)
{
  return self->program->habits.nodes != NULL ? &self->program->habits.nodes[node->id] : NULL;
}

/* hr-compile.c */

/* How the loops around cut an operand of @node. Inputs come before outputs in @operand. */
void hr_compiler_get_part (const HrCompiler *self, const HrNode *node, guint operand, HrPart *part);
/* The innermost slot of a tensor. */
guint hr_compiler_find_slot (const HrCompiler *self, guint tensor);
/* A slot with no buffer yet, and a row-major probe. */
guint hr_compiler_add_slot (HrCompiler *self, guint tensor, const HrShape *whole,
                            const HrPart *part);
/* As hr_program_add_buffer(), in the current block. */
guint hr_compiler_add_buffer (HrCompiler *self, guint64 bytes, guint tensor, const HrShape *shape);
/* Gives a slot a buffer of its own, in @order or else row-major. */
void hr_compiler_allocate (HrCompiler *self, guint slot, const guint8 *order);
/* Outside loops: whether a tensor is an output that lies where the input that it extends does. */
gboolean hr_compiler_extends (const HrCompiler *self, guint tensor);
/* Gives it the place of @old, which nothing reads after @step. */
void hr_compiler_replace (HrCompiler *self, guint slot, guint old, guint step);
/* Makes it the slot that later items find for its tensor. */
void hr_compiler_publish (HrCompiler *self, guint slot);
/* Whether it fills a buffer of this block that no later item reads. */
gboolean hr_compiler_is_spent (const HrCompiler *self, guint slot);
guint64 hr_compiler_count_bytes (const HrCompiler *self, const HrSlot *slot, const HrPart *part,
                                 const HrPosition *position);
/* Adds the instruction and its step. @seconds are for one chunk. */
HrStep *hr_compiler_emit (HrCompiler *self, HrInstruction *instruction, double seconds);
/* Fails if the copy between an access and a chunk cannot be expressed. */
gboolean hr_compiler_check_copy (const HrCompiler *self, const HrAccess *access, GError **error);
void hr_compiler_open_scope (HrCompiler *self, const HrLoop *loop);
gboolean hr_compiler_add_block (HrCompiler *self, const HrBlock *block, GError **error);
/* Packs the block's buffers, and returns the bytes that they need. */
guint64 hr_compiler_close_scope (HrCompiler *self, HrCode *code);

/* hr-compile-copy.c */

/* Copies what @access shows into a buffer of its own, and makes it show that instead. */
gboolean hr_compiler_add_copy (HrCompiler *self, const HrNode *node, HrAccess *access,
                               HrCopyReason reason, GError **error);
/* For a runtime without strides: makes @access's slot hold just its part, in blocks or not. Such a
 * copy is made once, in the outermost body that can. */
gboolean hr_compiler_fetch (HrCompiler *self, const HrNode *node, HrAccess *access,
                            gboolean blocked, GError **error);
/* Rounds the channels of a slot's buffer up to whole blocks. */
void hr_compiler_block (HrCompiler *self, guint slot);

/* Gives the readers of what @node has just made the rows that it carries, if it does. */
gboolean hr_compiler_carry_rows (HrCompiler *self, const HrNode *node, GError **error);
/* The most positions that a member of the loop at @depth leaves for the next chunk. */
static inline gint64
hr_compiler_count_carried (const HrCompiler *self, guint depth, const HrMember *member)
{
  return member->held != 0 ? self->largest.ranges[depth][member->held + 1].size : 0;
}

/* hr-compile-op.c */

gboolean hr_compiler_add_node (HrCompiler *self, const HrNode *node, GError **error);
/* Changes @order, if that lets a transpose and a reshape of @tensor both be views. */
void hr_compiler_look_ahead (const HrCompiler *self, guint tensor, guint8 *order);

/* hr-compile-loop.c */

gboolean hr_compiler_add_loop (HrCompiler *self, const HrLoop *loop, GError **error);
