/* Making a graph, for the passes. Until hr_graph_finish(), its maker may change any record. */
#pragma once

#include "engine/graph/hr-graph.h"

HrGraph *hr_graph_new (HrModel *model, const HrSourceGraph *source);
/* A graph to rewrite: @base's tensors, inputs, outputs and dimensions under the same ids, and no
 * nodes. It keeps @base alive, so records may point into that. */
HrGraph *hr_graph_new_derived (HrGraph *base);
/* Memory that lives as long as the graph. */
HrPool *hr_graph_get_pool (HrGraph *self);

/* Records never move. @name is not copied. */
HrTensor *hr_graph_add_tensor (HrGraph *self, const char *name);
/* A copy of @model, but for its id, which is also its original and its position. */
HrNode *hr_graph_add_node (HrGraph *self, const HrNode *model);
HrTensor *hr_graph_edit_tensor (HrGraph *self, guint id);
HrNode *hr_graph_edit_node (HrGraph *self, guint id);
void hr_graph_add_input (HrGraph *self, guint tensor);
void hr_graph_add_output (HrGraph *self, guint tensor);
/* Makes it one device's part, with no inputs or outputs yet. @share lives in the graph's pool. */
void hr_graph_begin_share (HrGraph *self, const HrDeviceShare *share);
void hr_graph_clear_outputs (HrGraph *self);
/* Makes it a training graph, and gives the record to fill. */
HrTrainingInfo *hr_graph_begin_training (HrGraph *self);
void hr_graph_add_dim (HrGraph *self, const HrDim *dim);
/* The old name still finds the tensor. @name is not copied, here or below. */
void hr_graph_rename_tensor (HrGraph *self, guint id, const char *name);
void hr_graph_add_awaited (HrGraph *self, const char *name);

/* Works out every tensor's producer and readers. */
void hr_graph_finish (HrGraph *self);
