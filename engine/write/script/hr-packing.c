/* Forks laid out for ONNX Runtime. It packs the weight of a product that lies at most one graph
 * down, shares equal packings, and frees the weight once every reader has packed it. So a weight is
 * held once only if both arms read it one graph down, or both further. */
#include "engine/write/script/hr-scripter.h"

/* The bytes of the weights that products read unpacked, less those that they read packed. */
static double
weigh_unpacked (const GPtrArray *statements, gboolean packs)
{
  double bytes = 0;

  for (guint i = 0; i < statements->len; i++)
    {
      const HrStatement *statement = statements->pdata[i];
      const HrOperand *weight = statement->n_inputs > 1 ? statement->inputs[1] : NULL;

      if (statement->loop != NULL)
        bytes += weigh_unpacked (statement->loop->body, FALSE);
      else if (weight != NULL && statement->node->def->op_class == HR_OP_CLASS_PRODUCT &&
               weight->tensor != NULL && !weight->tensor->from_inputs)
        bytes +=
            (packs && weight->is_whole ? -1 : 1) * (double) hr_tensor_get_bytes (weight->tensor);
    }
  return bytes;
}

static void
add_size (HrFork *fork, const HrSize *skipped, const HrSize *run)
{
  g_ptr_array_add (g_array_index (fork->arms, HrArm, 0).sizes, (gpointer) skipped);
  g_ptr_array_add (g_array_index (fork->arms, HrArm, 1).sizes, (gpointer) run);
  g_ptr_array_add (fork->sizes, (gpointer) hr_size_variable (run->algebra, 0));
}

static const HrOperand *
new_blank (HrScripter *self, const HrOperand *like)
{
  HrOperand *blank = (HrOperand *) hr_scripter_scalar (self, like->dtype, 0);

  if (like->rank > 0)
    blank->array = hr_pool_adopt (self->script->pool,
                                  hr_array_new (like->dtype, &(HrShape){ like->rank }, NULL),
                                  (GDestroyNotify) hr_array_unref);
  return blank;
}

/* Moves the work of the last arm to a fork of its own, whose other arm gives blanks. */
static HrFork *
set_aside (HrScripter *self, HrFork *fork, GPtrArray *body)
{
  HrArm *last = &g_array_index (fork->arms, HrArm, fork->arms->len - 1);
  HrFork *aside = hr_scripter_new_fork (self);
  HrArm arms[] = { { g_array_index (fork->arms, HrArm, 0).guard, hr_scripter_new_list (self),
                     hr_scripter_new_list (self), hr_scripter_new_list (self), last->shapes },
                   { NULL, last->body, last->results, hr_scripter_new_list (self), last->shapes } };

  g_array_append_vals (aside->arms, arms, 2);
  for (guint i = 0; i < last->results->len; i++)
    {
      const HrOperand *result = last->results->pdata[i];

      g_ptr_array_add (aside->results,
                       hr_scripter_new_operand (self, result->dtype, result->rank, NULL, NULL));
      g_ptr_array_add (arms[0].results, (gpointer) new_blank (self, result));
    }
  for (guint i = 0; i < last->sizes->len; i++)
    add_size (aside, hr_scripter_number (self, 0), last->sizes->pdata[i]);
  *last = (HrArm){ NULL, hr_scripter_new_list (self), aside->results,
                   hr_pool_adopt (self->script->pool, g_ptr_array_copy (aside->sizes, NULL, NULL),
                                  (GDestroyNotify) g_ptr_array_unref),
                   last->shapes };
  g_ptr_array_add (
      body != NULL ? body : last->body,
      hr_pool_dup (self->script->pool, &(HrStatement){ .fork = aside }, 1, sizeof (HrStatement)));
  return aside;
}

/* A loop that begins its arm is taken out of it, and has no turns where the guard fails. The
 * original nodes come before it, so that its inputs can go before its pieces are joined. */
void
hr_scripter_lay_out_fork (HrScripter *self, HrFork *fork)
{
  GPtrArray *body = g_array_index (fork->arms, HrArm, 0).body;
  HrStatement *first = fork->arms->len == 2 && body->len > 0 ? body->pdata[0] : NULL;
  gboolean hoists = first != NULL && first->loop != NULL;
  double unpacked =
      hoists
          ? weigh_unpacked (((HrStatement *) g_ptr_array_steal_index (body, 0))->loop->body, TRUE)
          : 0;
  HrFork *aside;

  for (guint i = 0; i < fork->arms->len - 1; i++)
    unpacked += weigh_unpacked (g_array_index (fork->arms, HrArm, i).body, TRUE);
  if (unpacked > 0)
    set_aside (self, fork, NULL);
  if (!hoists)
    return;
  aside = set_aside (self, fork, self->frame->body);
  add_size (aside, first->loop->count, hr_scripter_number (self, 0));
  first->loop->count = aside->sizes->pdata[aside->sizes->len - 1];
  g_ptr_array_add (self->frame->body, first);
}
