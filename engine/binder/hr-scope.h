/* Binding a source graph: the main one, a function's body, a branch, or one turn of a loop. */
#pragma once

#include "engine/binder/hr-binder.h"

/* @parent, which may be NULL, is searched for the names that @graph lacks. The tensors are called
 * @prefix and their own names. The graph's initializers are defined at once. */
HrScope *hr_scope_new (HrBinder *binder, HrScope *parent, const HrSourceGraph *graph,
                       const char *prefix);
void hr_scope_free (HrScope *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrScope, hr_scope_free)

void hr_scope_define (HrScope *self, const char *name, guint value);
/* HR_NONE if there is none. */
guint hr_scope_lookup (const HrScope *self, const char *name);
/* Adds every node. One that fails becomes opaque, and its error is kept in the binder's failures;
 * only a limit stops the binding. */
gboolean hr_scope_bind_nodes (HrScope *self, GError **error);

/* Adds a graph's nodes as a part of an expansion. @inputs and @outputs have a value for each of the
 * graph's. @label sets its tensors' names apart from those of the expansion's other graphs. */
gboolean hr_expansion_inline (HrExpansion *self, const HrSourceGraph *graph, const char *label,
                              const guint *inputs, guint *outputs, GError **error);
/* The same for the function that the node calls. */
gboolean hr_expansion_call (HrExpansion *self, const HrFunction *function, GError **error);
/* Says that every output rests on a value that is not known yet. */
void hr_expansion_assume (HrExpansion *self, HrSizeKind kind);
/* A stand-in for the first of @values, made by a node that reads them all and cannot run. */
guint hr_expansion_add_marker (HrExpansion *self, const guint *values, guint count,
                               HrSizeKind kind);
