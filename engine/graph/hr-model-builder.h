/* What a reader fills in to make a model. */
#pragma once

#include "engine/base/hr-pool.h"
#include "engine/graph/hr-model.h"

struct _HrModel
{
  HrPool *pool;
  HrBlob *blob, *archive;
  char *path;
  HrSourceGraph graph;
  GHashTable *opsets;    /* domain → version */
  GHashTable *metadata;  /* key → value */
  GHashTable *functions; /* a set of HrFunction, by domain and name */
  GPtrArray *side_files; /* paths */
  GPtrArray *outside;    /* the HrStored whose data is not in the model's file */
  GHashTable *variants;  /* key → HrSourceGraph */
};

/* @path may be NULL. */
HrModel *hr_model_new (HrBlob *blob, const char *path);

/* Puts the nodes in dependency order and lists the captures. Subgraphs must be ordered already.
 * Unless @may_capture, reading a tensor that nothing makes is an error. */
gboolean hr_source_graph_order (HrSourceGraph *self, gboolean may_capture, HrPool *pool,
                                GError **error);
/* Refuses functions that call themselves, or that expand past the limits. */
gboolean hr_model_check_calls (const HrModel *self, GError **error);

/* Module paths, or NULL where the text names none. From "/encoder/layer.0/Add"; from
 * "['', 'encoder', 'encoder.layer.0', 'add']"; and from
 * ": Model/encoder: Encoder/encoder.layer.0: Layer/add: aten.add". */
char *hr_module_from_node_name (const char *name);
char *hr_module_from_scopes (const char *scopes);
char *hr_module_from_namespace (const char *text);
/* In an ordered graph whose nodes have their own module or NULL, gives each its final one. */
void hr_source_graph_settle_modules (HrSourceGraph *self, HrPool *pool);
