/* What fills a program in. */
#pragma once

#include "engine/program/hr-code.h"

/* Adds a buffer that starts at the next step, with its first stay unless @tensor is HR_NONE. */
guint hr_program_add_buffer (HrProgram *self, guint64 bytes, guint tensor, const HrShape *shape);
/* Returns the stay. */
guint hr_program_add_stay (HrProgram *self, guint buffer, guint tensor, const HrShape *shape,
                           guint first_step);
/* Keeps a stay, and its buffer, until @step. */
void hr_program_extend_stay (HrProgram *self, guint stay, guint step, HrAliveReason reason,
                             guint reader, guint through);

/* hr-saved.c: notes that the next step reads a stay. */
void hr_program_note_read (HrProgram *self, guint stay, const HrNode *reader, gboolean is_view);
/* Takes the buffers of the weights' gradients out of the arena, before it is packed. */
void hr_program_move_gradients_out (HrProgram *self);

/* hr-reuse.c: keeps the buffers that another runtime would reuse. */
void hr_program_reuse_buffers (HrProgram *self);
/* hr-replay.c: gives the arena and the primers, by playing runs through that runtime's allocator.
 */
void hr_program_replay (HrProgram *self);

/* The two ways to fill a program. */
gboolean hr_program_compile (HrProgram *self, gboolean packs, GError **error);
void hr_program_compile_naive (HrProgram *self, gboolean with_dead_nodes);

/* Sets @views, by tensor, for everything that the nodes read and that is not in the arena; none has
 * memory yet. Returns the bytes that they need. */
guint64 hr_program_view_weights (const HrProgram *self, const HrGraph *graph, HrView **views,
                                 HrPool *pool);
