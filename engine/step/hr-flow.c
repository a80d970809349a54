#include "engine/step/hr-flow.h"

typedef struct
{
  HrFlow *flow;
  guint8 *depths;             /* by slot: of its block */
  const HrCode **blocks;      /* by slot; NULL for the outermost */
  guint at[HR_MAX_DEPTH + 1]; /* by depth: the instruction being visited */
} Survey;

static void
note_read (Survey *self, guint slot)
{
  HrFlow *flow = self->flow;
  guint at = self->at[self->depths[slot]];

  if (self->depths[slot] == 0 && flow->last[slot] != at)
    g_array_append_val (flow->reads[at], slot);
  flow->last[slot] = at;
}

static void
survey_code (Survey *self, const HrCode *code, guint8 depth)
{
  for (guint at = 0; at < code->count; at++)
    {
      const HrInstruction *instruction = &code->instructions[at];

      self->at[depth] = at;
      for (guint i = 0; i < instruction->n_outputs; i++)
        {
          guint slot = instruction->outputs[i];

          if (slot == HR_NONE)
            continue;
          self->depths[slot] = depth;
          self->blocks[slot] = code;
          self->flow->maker[slot] = self->flow->last[slot] = at;
        }
      for (guint i = 0; i < instruction->n_inputs; i++)
        if (instruction->inputs[i].slot != HR_NONE)
          note_read (self, instruction->inputs[i].slot);
      if (instruction->loop != NULL)
        survey_code (self, &instruction->loop->body, depth + 1);
    }
}

HrFlow *
hr_flow_new (const HrProgram *program, HrPool *pool)
{
  guint n_slots = program->slots->len, n_outputs;
  const guint *outputs = hr_graph_get_outputs (hr_nest_get_graph (program->nest), &n_outputs);
  g_autofree guint8 *depths = g_new0 (guint8, n_slots + 1);
  g_autofree const HrCode **blocks = g_new0 (const HrCode *, n_slots + 1);
  HrFlow *self = hr_pool_new0 (pool, HrFlow, 1);

  *self = (HrFlow){ hr_pool_new_ids (pool, n_slots),
                    hr_pool_new_ids (pool, n_slots),
                    hr_pool_new_ids (pool, n_slots),
                    hr_pool_new_ids (pool, (gsize) program->steps->len + program->loops->len),
                    program->steps->len,
                    hr_pool_new0 (pool, GArray *, program->code.count) };
  for (guint place = 0; place < program->code.count; place++)
    self->reads[place] = hr_pool_new_array (pool, sizeof (guint));
  survey_code (&(Survey){ self, depths, blocks }, &program->code, 0);

  for (guint slot = 0; slot < n_slots; slot++)
    if (self->maker[slot] == HR_NONE && hr_program_get_slot (program, slot)->buffer == HR_NONE)
      self->last[slot] = HR_NONE;
    else if (self->last[slot] == HR_NONE && program->code.count > 0)
      self->last[slot] = 0; /* an input that nothing reads */
  for (guint i = 0; i < n_outputs; i++)
    self->last[program->outer_slots[outputs[i]]] = HR_NONE;

  for (guint slot = 0; slot < n_slots; slot++)
    if (self->last[slot] != HR_NONE)
      {
        const HrCode *block = blocks[slot] != NULL ? blocks[slot] : &program->code;
        guint *first = hr_flow_get_first_death (self, &block->instructions[self->last[slot]]);

        self->next_death[slot] = *first;
        *first = slot;
      }
  return self;
}
