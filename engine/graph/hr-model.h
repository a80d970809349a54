/* The source graph: a model as its file gives it, with no size bound and nothing folded.
 * It never changes once read. Every pointer below lives as long as the model, and every
 * string is valid UTF-8 and never NULL unless said. */
#pragma once

#include "engine/base/hr-array.h"
#include "engine/base/hr-blob.h"
#include "engine/base/hr-pool.h"

typedef struct _HrModel HrModel;
typedef struct _HrSourceGraph HrSourceGraph;
typedef struct _HrStorage HrStorage;
typedef struct _HrValueInfo HrValueInfo;

/* What a tensor was in the program that the file was exported from. */
typedef enum
{
  HR_ORIGIN_UNKNOWN,
  HR_ORIGIN_PARAMETER, /* or it was worked out from one */
  HR_ORIGIN_FIXED,     /* a buffer or a constant */
  HR_ORIGIN_ARGUMENT,
  HR_ORIGIN_FROZEN, /* a parameter that wants no gradient */
} HrOrigin;

/* A tensor kept in the file or beside it. Its data is read only by hr_stored_load(). */
typedef struct
{
  const char *name;
  HrDtype dtype;
  HrShape shape;
  const HrStorage *storage;
  HrOrigin origin;
  const HrValueInfo *input; /* that it is only the default of, or NULL */
  double unrounded;         /* the Python number that a scalar of a narrow type stands for, or 0 */
} HrStored;

/* Safe from any thread. Fails with HR_ERROR_MISSING_WEIGHTS, naming the file, if that is absent. */
HrArray *hr_stored_load (const HrStored *self, GError **error);
/* Whether the file holds its elements as they lie in memory, so that a part can be read alone. */
gboolean hr_stored_is_raw (const HrStored *self);
/* The file that holds such a tensor, from @start on. */
HrBlob *hr_stored_open (const HrStored *self, guint64 *start, GError **error);
/* Reads a block of such a tensor, which is not the whole of it. */
HrArray *hr_stored_load_part (const HrStored *self, const gint64 *start, const HrShape *shape,
                              GError **error);

/* The values are those of ONNX's AttributeProto.AttributeType. */
typedef enum
{
  HR_ATTR_OTHER,
  HR_ATTR_FLOAT,
  HR_ATTR_INT,
  HR_ATTR_STRING,
  HR_ATTR_TENSOR,
  HR_ATTR_GRAPH,
  HR_ATTR_FLOATS,
  HR_ATTR_INTS,
  HR_ATTR_STRINGS,
} HrAttrType;

/* A single value is a list of one. */
typedef struct
{
  const char *name;
  HrAttrType type;
  guint count;
  const float *floats;
  const gint64 *ints;
  const char *const *strings;
  const HrStored *tensor;
  const HrSourceGraph *graph;
  const char *reference; /* in a function's body, the caller's attribute to use; else NULL */
} HrAttr;

typedef struct
{
  const char *name;    /* may be empty or repeated */
  const char *op_type; /* "NAME:OVERLOAD" for a function's overload, as is that function's name */
  const char *domain;  /* "" for the standard one */
  const char *module;  /* "encoder/layer.0/attention", its neighbours' if it has none, or "" */
  const char *code;    /* "model.py:12", where the exporter recorded it; else NULL */
  guint n_inputs, n_outputs, n_attrs;
  const char *const *inputs; /* "" for one that is left out */
  const char *const *outputs;
  const HrAttr *attrs;
  guint file_index;     /* its place among its graph's nodes in the file, or HR_NOT_IN_FILE */
  gboolean is_detached; /* it is an Identity that no gradient passes */
} HrSourceNode;

/* Of the ops that only PyTorch can run. */
#define HR_FOREIGN_DOMAIN "torch.ops"

#define HR_NOT_IN_FILE G_MAXUINT

/* What the file says of a tensor. Only an input's can be trusted. */
struct _HrValueInfo
{
  const char *name;
  HrDtype dtype;                /* unknown for a sequence, a map or an optional */
  int rank;                     /* -1 if not given */
  const gint64 *dims;           /* -1 where open */
  const char *const *dim_names; /* NULL where fixed or unnamed */
  HrOrigin origin;              /* of an input */
};

struct _HrSourceGraph
{
  const char *name;
  guint n_nodes, n_inputs, n_outputs, n_infos, n_initializers;
  const HrSourceNode *nodes; /* in dependency order, which is the file's where that is valid */
  const HrValueInfo *inputs; /* without those that have an initializer */
  const HrValueInfo *outputs;
  const HrValueInfo *infos;
  const HrStored *initializers;
  guint n_captures;
  const char *const
      *captures; /* the outer tensors that a subgraph reads, at any depth, each once */
};

typedef struct
{
  const char *domain;
  int version;
} HrOpset;

typedef struct
{
  const char *name;
  const char *domain;
  HrSourceGraph body; /* its inputs and outputs have only names */
  guint n_defaults, n_opsets;
  const HrAttr *defaults;
  const HrOpset *opsets;
} HrFunction;

HrModel *hr_model_ref (HrModel *self);
void hr_model_unref (HrModel *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrModel, hr_model_unref)

/* Absolute, or NULL for a model that was read from memory. */
const char *hr_model_get_path (const HrModel *self);
const HrSourceGraph *hr_model_get_graph (const HrModel *self);
/* Graphs that are made from that one last as long as the model, so that all bindings share their
 * nodes. The first gives NULL for a new @key. The second takes @pool, in which @graph lives, and
 * gives the graph that was kept first. Both are safe from any thread. */
const HrSourceGraph *hr_model_find_variant (HrModel *self, const char *key);
const HrSourceGraph *hr_model_keep_variant (HrModel *self, const char *key,
                                            const HrSourceGraph *graph, HrPool *pool);
/* 0 if the model does not import @domain. */
int hr_model_get_opset (const HrModel *self, const char *domain);
const HrFunction *hr_model_find_function (const HrModel *self, const char *domain,
                                          const char *name);
/* Whether every side file is there. Reads no weight. */
gboolean hr_model_check_weights (const HrModel *self, GError **error);
/* The absolute paths that the model's tensors name, present or not, each once. NULL ends it. */
const char *const *hr_model_get_side_files (const HrModel *self);
/* The ONNX file as it was opened or translated, for copying fields from it. */
HrBlob *hr_model_get_blob (const HrModel *self);
/* The .pt2 file that it was translated from, which holds its external data; or NULL. */
HrBlob *hr_model_get_archive (const HrModel *self);
/* The size that the metadata "headroom.dim.NAME" suggests for a dimension left open, or 0. */
gint64 hr_model_get_default_size (const HrModel *self, const char *dim);
