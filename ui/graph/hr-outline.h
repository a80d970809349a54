/* A graph's ops as a tree of groups. The ops are put in a dependency order in which every group is
 * one stretch, so closing any groups never makes a cycle; a module whose ops cannot be brought
 * together appears once for each stretch. An outline never changes, holds no sizes, and serves
 * every graph that it matches. */
#pragma once

#include "engine/graph/hr-graph.h"

typedef struct _HrOutline HrOutline;

typedef enum
{
  HR_ENTRY_OP,
  HR_ENTRY_INPUT,
  HR_ENTRY_OUTPUT,
  HR_ENTRY_MODULE,
  HR_ENTRY_COMPOSITE, /* one op of the file that stands for several */
  HR_ENTRY_REPEATS,   /* alike blocks in a row */
  HR_ENTRY_PART,      /* made up, where a module has too many children to read */
} HrEntryKind;

/* Entries are numbered parents first. Entry 0 is the whole model. */
typedef struct
{
  HrEntryKind kind;
  const char *label;
  const char
      *caption; /* the module that an op is by itself, the repeats that fill a module, or NULL */
  guint id;     /* an op's node, or an input's or output's tensor */
  guint parent; /* HR_NONE for entry 0 */
  guint end;    /* one past its last descendant, so also its next sibling */
  guint first, count; /* its stretch of hr_outline_get_nodes() */
  guint64 key;        /* names a group across outlines of one model */
} HrOutlineEntry;

/* With @everything it also holds shape arithmetic, constants and unused ops. */
HrOutline *hr_outline_new (const HrGraph *graph, gboolean everything);
HrOutline *hr_outline_ref (HrOutline *self);
void hr_outline_unref (HrOutline *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrOutline, hr_outline_unref)

/* Whether hr_outline_new() would give the same outline, as it does when only sizes differ. */
gboolean hr_outline_matches (const HrOutline *self, const HrGraph *graph, gboolean everything);
gboolean hr_outline_has_everything (const HrOutline *self);

guint hr_outline_get_n_entries (const HrOutline *self);
const HrOutlineEntry *hr_outline_get_entry (const HrOutline *self, guint entry);
/* An entry's nodes, in dependency order. */
const guint *hr_outline_get_nodes (const HrOutline *self, guint entry, guint *count);
/* HR_NONE for a node that is hidden. */
guint hr_outline_find_node (const HrOutline *self, guint node);
/* The input or output that shows @tensor, or HR_NONE: a model with many of them has no entries. */
guint hr_outline_find_terminal (const HrOutline *self, guint tensor, HrEntryKind kind);
/* The innermost entry that holds all of @nodes that are shown; HR_NONE if none is. */
guint hr_outline_find_common (const HrOutline *self, const guint *nodes, guint n_nodes);
/* "encoder › layer.0 › attention", without the groups of repeats on the way. */
char *hr_outline_dup_path (const HrOutline *self, guint entry);
/* The path of the group around it, and for an op the module that it is by itself. */
char *hr_outline_dup_place (const HrOutline *self, guint index);
/* Sets the flags, one for each entry, of the groups around @entry, which may be HR_NONE. */
void hr_outline_open_to (const HrOutline *self, guint8 *open, guint entry);
/* Whether the graph view draws input @index of @node. */
gboolean hr_outline_shows_input (const HrOutline *self, const HrNode *node, guint index);

static inline gboolean
hr_outline_entry_is_group (const HrOutlineEntry *self)
{
  return self->kind >= HR_ENTRY_MODULE;
}

static inline gboolean
hr_outline_contains (const HrOutline *self, guint group, guint entry)
{
  return entry >= group && entry < hr_outline_get_entry (self, group)->end;
}
