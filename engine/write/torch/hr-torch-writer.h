/* Writes a script's statements as the body of a PyTorch module's forward(). */
#pragma once

#include "engine/write/script/hr-script.h"
#include "engine/write/torch/hr-helpers.h"

typedef struct
{
  const char *name; /* in the code */
  const char *key;  /* in the state dict and the weights' file */
  const HrStored *stored;
} HrTorchWeight;

typedef struct
{
  const HrScript *script;
  GString *code;
  guint indent;        /* in levels */
  const char *module;  /* of the statement being written */
  GHashTable *names;   /* by HrOperand or HrSize */
  GHashTable *taken;   /* the variables that hold something now, and Python's own names */
  GHashTable *counts;  /* by a name's stem: the next number to try */
  GHashTable *helpers; /* the HrHelper that are called */
  GArray *weights;     /* HrTorchWeight */
  GHashTable *weight_names, *keys;
  HrPool *pool;
  GHashTable *reserved;   /* the names in @taken that are no variables */
  const HrPlan *training; /* the plan to apply with checkpoints, or NULL */
  GHashTable *trained;    /* the HrStored that are parameters */
  const char *early;      /* the variable that collects the gradients of the open loop, or NULL */
  gboolean trims_heap;
  guint64 spare_bytes; /* that the process may grow by before it is trimmed */
  guint n_open_loops;
  gboolean joins_pieces; /* with torch.cat, since a DTensor cannot be written into a plain tensor */
} HrTorchWriter;

/* hr-torch-text.c: expressions. Texts live as long as the writer. */

const char *hr_torch_format (HrTorchWriter *self, const char *format, ...) G_GNUC_PRINTF (2, 3);
void hr_torch_add_line (HrTorchWriter *self, const char *format, ...) G_GNUC_PRINTF (2, 3);
/* A variable named after @hint that holds nothing yet. @is_lasting if it is never given back. */
const char *hr_torch_take_name (HrTorchWriter *self, const char *hint, gboolean is_lasting);
/* The last part of a module's path that says something: "query", "layer_3". */
const char *hr_torch_get_stem (HrTorchWriter *self, const char *module);
/* @text with nothing that could end a comment or a string. */
const char *hr_torch_defuse (HrTorchWriter *self, const char *text);

/* The type that PyTorch holds @dtype in; HR_DTYPE_UNKNOWN if there is none. */
HrDtype hr_torch_get_stored_dtype (HrDtype dtype);
const char *hr_torch_dtype (HrTorchWriter *self, HrDtype dtype);
const char *hr_torch_real (HrTorchWriter *self, HrDtype dtype, double value);
const char *hr_torch_element (HrTorchWriter *self, const HrArray *array, gint64 index);
/* These may add lines that name parts of a long expression. */
const char *hr_torch_size (HrTorchWriter *self, const HrSize *size);
/* "batch, seq, 768". */
const char *hr_torch_sizes (HrTorchWriter *self, const HrSizeList *sizes);
const char *hr_torch_tensor (HrTorchWriter *self, const HrOperand *operand);
/* A Python number, if the operand is one known value. Otherwise NULL. */
const char *hr_torch_literal (HrTorchWriter *self, const HrOperand *operand);
/* The operand as a Python list, or as one number. */
const char *hr_torch_list (HrTorchWriter *self, const HrOperand *operand);
const char *hr_torch_number (HrTorchWriter *self, const HrOperand *operand);

/* hr-torch-ops.c */

/* For HrDialect. */
gboolean hr_torch_check_node (const HrGraph *graph, const HrNode *node, GError **error);
/* The expression for a statement's outputs. @gives_several if it is a tuple. */
const char *hr_torch_op (HrTorchWriter *self, const HrStatement *statement,
                         gboolean *gives_several);

/* hr-torch-foreign.c */

gboolean hr_torch_can_call (const HrNode *node);
const char *hr_torch_call (HrTorchWriter *self, const HrStatement *statement,
                           gboolean *gives_several);

/* hr-torch-fusions.c */

/* A copy of the list, in which some statements have been joined. */
GPtrArray *hr_torch_fuse (HrTorchWriter *self, const GPtrArray *statements);

/* hr-torch-writer.c */

void hr_torch_writer_init (HrTorchWriter *self, const HrScript *script);
void hr_torch_writer_clear (HrTorchWriter *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrTorchWriter, hr_torch_writer_clear)

void hr_torch_trim_heap (HrTorchWriter *self);
/* The whole method, to self->code. */
void hr_torch_writer_add_method (HrTorchWriter *self, const HrScript *script, const char *name);
