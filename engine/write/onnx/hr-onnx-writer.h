/* Writes a script's statements as the nodes of an ONNX graph. */
#pragma once

#include "engine/chunk/hr-nest.h"
#include "engine/program/hr-program.h"
#include "engine/write/onnx/hr-copier.h"
#include "engine/write/onnx/hr-onnx-devices.h"
#include "engine/write/script/hr-script.h"

typedef struct _HrOnnxWriter HrOnnxWriter;

struct _HrOnnxWriter
{
  const HrScript *script;
  HrCopier *copier;
  int opset;
  const char *prefix;               /* of every new name; the source has none that starts so */
  GArray *source_nodes;             /* HrWireField, in the file's order */
  HrRope *graphs[HR_MAX_DEPTH + 1]; /* the main graph or an arm, and the bodies of the open loops */
  GHashTable *names;                /* by HrOperand, HrSize or a list's key */
  GHashTable *lists;                /* names, by the sizes in them */
  GPtrArray *arm_names, *arm_lists; /* the keys that the open arms have added to those, or NULL */
  GHashTable *node_names;           /* those that are taken */
  GHashTable
      *defined; /* the source's tensors that are made outside every loop, and their names here */
  GPtrArray *assembled; /* HrTensor: those of them to be described */
  HrPool *pool;
  guint n_names;
  const HrSharding *sharding; /* to annotate the nodes with, or NULL */
  /* HrTensor: the sizes of each Resize. Shape inference fails unless it is told their length. */
  GHashTable *targets;
  gboolean shapes_arena; /* the model is large enough for ONNX Runtime's arena to matter */
  GHashTable *aliases;   /* of the outputs of the main graph or the arm; NULL until one is needed */
  GHashTable *main_names; /* that the main graph's own nodes define, sooner or later */
  HrOnnxWriter *outer;    /* of an arm */
};

void hr_onnx_writer_init (HrOnnxWriter *self, const HrScript *script, HrCopier *copier,
                          HrWireSpan graph);
void hr_onnx_writer_clear (HrOnnxWriter *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrOnnxWriter, hr_onnx_writer_clear)

/* Appends to the graph at @depth. */
void hr_onnx_writer_add_block (HrOnnxWriter *self, const GPtrArray *statements, guint depth);
/* Whether @field, a model's or a node's device configuration, is one that an earlier export wrote.
 */
gboolean hr_onnx_is_own_configuration (HrCopier *copier, const HrWireField *field);

#define HR_NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Names last as long as the writer. */
const char *hr_onnx_new_name (HrOnnxWriter *self, const char *hint);
const char *hr_onnx_remember (HrOnnxWriter *self, gconstpointer key, const char *name);
GByteArray *hr_onnx_begin_node (HrOnnxWriter *self, const char *op_type, const char *name,
                                const char *const *inputs, const char *const *outputs);
/* A node with one output, and one attribute or none. Returns that output's name. */
const char *hr_onnx_add_simple (HrOnnxWriter *self, guint depth, const char *op_type,
                                const HrAttr *attr, const char *const *inputs, const char *output);
/* An int64 list, or with @rank 0 a scalar, in the outermost graph that can work it out. */
const char *hr_onnx_name_list (HrOnnxWriter *self, const HrSize *const *sizes, guint count,
                               int rank);
const char *hr_onnx_add_constant (HrOnnxWriter *self, const HrArray *array);
const char *hr_onnx_cast (HrOnnxWriter *self, guint depth, const char *name, HrDtype dtype);
/* A list of one. */
const char *hr_onnx_name_size (HrOnnxWriter *self, const HrSize *size);
const char *hr_onnx_name_operand (HrOnnxWriter *self, const HrOperand *operand);
const char *hr_onnx_define (HrOnnxWriter *self, const HrOperand *operand);

/* For @aliases. */
GHashTable *hr_onnx_list_outputs (HrOnnxWriter *self, const GPtrArray *operands);

/* hr-onnx-control.c */

void hr_onnx_add_loop (HrOnnxWriter *self, const HrScriptLoop *loop, guint depth);
/* An If of two @branches, which it takes, that each give one integer. */
void hr_onnx_add_choice (HrOnnxWriter *self, const char *condition, HrRope *const *branches,
                         const char *const *results, const char *output);
void hr_onnx_add_fork (HrOnnxWriter *self, const HrFork *fork);
/* Declares the tensors that have been assembled in the present graph, but for those in @described.
 */
void hr_onnx_writer_describe (HrOnnxWriter *self, const HrShapes *shapes, GHashTable *described);
/* Whether a tensor is described anew, even if its node is copied. */
gboolean hr_onnx_needs_describing (const HrOnnxWriter *self, const HrTensor *tensor);
/* A ValueInfoProto with what @shapes know. */
GByteArray *hr_onnx_describe_tensor (const HrOnnxWriter *self, const HrShapes *shapes,
                                     const HrTensor *tensor);

/* hr-onnx-primers.c */

/* The elements that the primers of @program grow with, and their @value at the plan's sizes. NULL
 * if it has none, or if the inputs' sizes do not give that. */
const HrSize *hr_onnx_find_primer_scale (const HrScript *script, const HrProgram *program,
                                         gint64 *value);
/* After every other node of the main graph. */
void hr_onnx_add_primers (HrOnnxWriter *self, const HrProgram *program);

/* hr-onnx-raise.c */

/* Whether the model means the same at opset 11. If an op is in the way, @obstacle gets its type. */
gboolean hr_onnx_can_raise (const HrGraph *graph, const char **obstacle);
/* Whether raising takes the attribute from a node of the standard domain. */
gboolean hr_onnx_moves_attribute (const HrOnnxWriter *self, const char *op_type, const char *attr);
/* Fills in those of four @inputs that are empty, and that such attributes become. */
void hr_onnx_move_attributes (HrOnnxWriter *self, const char *op_type, const HrAttr *attrs,
                              guint n_attrs, const char **inputs);

/* hr-onnx-opsets.c */

/* For HrDialect: whether the model's opset has a part of a composite. */
gboolean hr_onnx_check_node (const HrGraph *graph, const HrNode *node, GError **error);
/* ONNX Runtime's own op for a part that the opset lacks, if the model uses its domain; or NULL. It
 * takes no attributes. */
const char *hr_onnx_find_runtime_op (const HrModel *model, const HrNode *node);
/* Whether it is a normalisation that the opset lacks, and that is written as simpler ops. */
gboolean hr_onnx_spells_out (const HrNode *node, int opset);
/* Whether at @opset the op takes its input @index as an attribute; its name goes to @attr, even if
 * not. That is NULL where the two forms never both existed. */
gboolean hr_onnx_takes_attribute (const char *op_type, guint index, int opset, const char **attr);

/* A ValueInfoProto. @rank is −1 for an unknown shape; a size of −1 is open, and has the name in
 * @dim_names, which may be NULL. */
GByteArray *hr_onnx_encode_info (const HrValueInfo *info);
GByteArray *hr_onnx_encode_attr (const HrAttr *attr);
