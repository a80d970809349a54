/* Turning lines that were just written into a function that torch.utils.checkpoint calls. */
#pragma once

#include "engine/write/torch/hr-torch-writer.h"

typedef struct _HrCheckpoint HrCheckpoint;

/* The lines that are added until the end are its body. With @gradients, a dictionary's name, it
 * adds to one sum, and gives its gradients at once in place of running again. */
HrCheckpoint *hr_checkpoint_begin (HrTorchWriter *writer, const char *gradients);
/* Frees it too. */
void hr_checkpoint_end (HrCheckpoint *self);

/* The recomputed range of the training plan that holds a statement, counted from 1, or 0.
 * @before is the answer for the statement before it. */
guint hr_checkpoint_find_range (const HrTorchWriter *writer, const HrStatement *statement,
                                guint before);
/* For a training graph: a plan for its forward pass, without the regions that take in its loss; and
 * a plan for that pass and the loss, with them. */
HrPlan *hr_checkpoint_dup_forward_plan (const HrGraph *graph, const HrPlan *plan);
HrPlan *hr_checkpoint_dup_loss_plan (const HrGraph *graph, const HrPlan *plan);
