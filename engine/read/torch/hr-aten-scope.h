/* The tensors of one graph of the file, by name. They may view each other's memory. */
#pragma once

#include "engine/read/torch/hr-aten.h"

typedef struct _HrAtenTensor HrAtenTensor;

typedef struct
{
  HrAten *aten;
  const json_t *graph;
  GHashTable *tensors; /* HrAtenTensor, by name */
  gboolean has_no_gradients;
  guint depth;
} HrAtenScope;

/* ONNX's tensors never change. So an op that works in place gives a new value to the tensor and to
 * what it views, and every other view of that is taken again when it is next read. */
struct _HrAtenTensor
{
  HrAtenValue *value;
  const json_t *meta;
  HrAtenTensor *root; /* that owns the memory */
  guint version;      /* of the root, when @value was made */
  /* For a view: it is result @index of @node, whose first argument is @base. */
  HrAtenTensor *base;
  HrAtenScope *scope;
  const json_t *node;
  guint index, depth;
};

/* hr-aten-scope.c */

HrAtenScope *hr_aten_scope_new (HrAten *aten, const json_t *graph);
/* What the file says of a tensor. NULL, after failing, if that is not valid. */
const json_t *hr_aten_scope_get_meta (HrAtenScope *self, const char *name);
HrAtenTensor *hr_aten_scope_define (HrAtenScope *self, const char *name, HrAtenValue *value);
/* The tensor that one of the file's arguments names, or NULL. */
HrAtenTensor *hr_aten_scope_find (HrAtenScope *self, const json_t *argument);
/* An argument as it is after the nodes so far. Never NULL. */
HrAtenValue *hr_aten_scope_read (HrAtenScope *self, const json_t *argument);

/* hr-aten-views.c */

/* Whether the results of @call share its first argument's memory. */
gboolean hr_aten_call_views (const HrAtenCall *call, const HrAtenTensor *first);
HrAtenValue *hr_aten_tensor_read (HrAten *aten, HrAtenTensor *self);
void hr_aten_tensor_write (HrAten *aten, HrAtenTensor *self, HrAtenValue *value);

/* hr-aten-nodes.c */

/* With @first, unless that is NULL, for its first argument. FALSE if it gives no tensor. */
gboolean hr_aten_read_call (HrAtenScope *scope, const json_t *node, HrAtenValue *first,
                            HrAtenCall *call);
/* A list of the call's results, by a recipe or else as a foreign op. */
HrAtenValue *hr_aten_add_call (HrAtenScope *scope, const json_t *node, const HrAtenCall *call);
void hr_aten_add_nodes (HrAtenScope *scope);
