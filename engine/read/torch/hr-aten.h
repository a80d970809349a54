/* What the parts that turn an ATen graph into an ONNX one share. Nodes are only drafted, and those
 * that no output needs are never written. So a recipe that does not fit just stops, by giving NULL,
 * and every function here passes that on. */
#pragma once

#include "engine/base/hr-dtype.h"
#include "engine/base/hr-error.h"
#include "engine/base/hr-json.h"
#include "engine/base/hr-pool.h"
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-wire.h"

typedef enum
{
  HR_ATEN_NONE,
  HR_ATEN_TENSOR,
  HR_ATEN_NUMBER, /* its dtype is bool, int64 or float64 */
  HR_ATEN_TEXT,
  HR_ATEN_LIST,
  HR_ATEN_OTHER, /* a type, a device or a layout; its text, if any, is how Python spells it */
} HrAtenKind;

typedef struct _HrAtenValue HrAtenValue;

typedef struct
{
  const char *op_type, *domain;
  GPtrArray *inputs, *outputs; /* HrAtenValue */
  GByteArray *fields;          /* attributes and metadata, encoded */
} HrAtenNode;

/* An argument of an ATen op, or a tensor of the ONNX graph. */
struct _HrAtenValue
{
  HrAtenKind kind;
  HrDtype dtype;
  gint64 integer;
  double real;
  const char *text; /* for a tensor, what to name it after */
  GPtrArray *items; /* HrAtenValue */

  const json_t *meta;   /* the file's type, sizes and strides, or NULL */
  gboolean is_size;     /* a Python integer, which is known only at given sizes */
  gboolean varies;      /* it has a gradient */
  gboolean keeps_name;  /* it has the first claim to @text */
  HrAtenNode *producer; /* or NULL */
  GByteArray *stored;   /* a TensorProto that lacks only its name, or NULL */
  gboolean is_needed;
  const char *name; /* once the graph is written */
};

typedef struct
{
  HrPool *pool;
  GPtrArray *nodes;     /* HrAtenNode */
  GPtrArray *stored;    /* HrAtenValue */
  GHashTable *cache;    /* constants and vectors, by a text that describes them */
  GHashTable *sizes;    /* by formula */
  const char *stem;     /* of the new tensors' names */
  GByteArray *metadata; /* of the new nodes, or NULL */
  GError *error;        /* the file's own fault, which ends the reading */
} HrAten;

/* One ATen node. */
typedef struct
{
  const char *target;    /* "aten.add_.Tensor" */
  const char *name;      /* "add", or "" outside ATen */
  GHashTable *arguments; /* HrAtenValue, by name */
  GPtrArray *results;    /* the tensors' metas */
  HrDtype dtype;         /* of the first */
} HrAtenCall;

/* hr-aten-graph.c */

void hr_aten_init (HrAten *self);
void hr_aten_clear (HrAten *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrAten, hr_aten_clear)

/* The first failure sticks. Returns NULL. */
gpointer hr_aten_fail (HrAten *self, HrError code, const char *format, ...) G_GNUC_PRINTF (3, 4);
/* These live as long as @self. */
const char *hr_aten_format (HrAten *self, const char *format, ...) G_GNUC_PRINTF (2, 3);
GPtrArray *hr_aten_new_array (HrAten *self);
GByteArray *hr_aten_new_bytes (HrAten *self);
GHashTable *hr_aten_new_table (HrAten *self);
HrAtenValue *hr_aten_new (HrAten *self, HrAtenKind kind, HrDtype dtype);
HrAtenValue *hr_aten_int (HrAten *self, gint64 number);
HrAtenValue *hr_aten_real (HrAten *self, double number);
HrAtenValue *hr_aten_text (HrAten *self, const char *text);
HrAtenValue *hr_aten_list (HrAten *self);
/* A weight or a constant, whose data the caller appends to its message. */
HrAtenValue *hr_aten_store (HrAten *self, HrDtype dtype, const HrShape *shape, const char *origin);

/* A tensor of @dtype, from a tensor or a number. None stays. */
HrAtenValue *hr_aten_convert (HrAten *self, HrAtenValue *value, HrDtype dtype);
/* An int64 vector, from a list of sizes or from one. None stays. */
HrAtenValue *hr_aten_vector (HrAten *self, HrAtenValue *value);
/* Drafts a node, and gives its first output. Numbers among @inputs become tensors. */
HrAtenValue *hr_aten_add (HrAten *self, const char *op_type, HrAtenValue *const *inputs,
                          guint n_inputs);
#define hr_aten_op(self, op_type, ...)                                                             \
  hr_aten_add (self, op_type, (HrAtenValue *[]){ __VA_ARGS__ },                                    \
               sizeof ((HrAtenValue *[]){ __VA_ARGS__ }) / sizeof (gpointer))
/* Gives the node that makes @made an attribute, unless @value is None. Returns @made. */
HrAtenValue *hr_aten_set (HrAtenValue *made, const char *name, const HrAtenValue *value);
/* Gives that node another output. */
HrAtenValue *hr_aten_add_output (HrAten *self, const HrAtenValue *made, HrDtype dtype);
/* The same values, with no gradient. */
HrAtenValue *hr_aten_detach (HrAten *self, HrAtenValue *value);
void hr_aten_put_entry (GByteArray *out, guint32 number, const char *key, const char *value);
/* Names the tensors, and appends the nodes and the weights that @outputs need to a GraphProto. */
void hr_aten_write (HrAten *self, GPtrArray *inputs, GPtrArray *outputs, GByteArray *graph);

static inline gboolean
hr_aten_is (const HrAtenValue *value, HrAtenKind kind)
{
  return value != NULL && value->kind == kind;
}

static inline gboolean
hr_aten_is_int (const HrAtenValue *value)
{
  return hr_aten_is (value, HR_ATEN_NUMBER) && value->dtype != HR_F64;
}

/* "" if @json is no string. */
static inline const char *
hr_json_get_text (const json_t *json, const char *key)
{
  const char *text = json_string_value (json_object_get (json, key));

  return text != NULL ? text : "";
}

/* hr-aten-sizes.c */

HrDtype hr_aten_read_dtype (const json_t *code);
/* -1 if @value is no tensor that the file describes. */
int hr_aten_get_rank (const HrAtenValue *value);
/* Of one of the file's sizes: its SymPy text, or NULL if it is a number. */
const char *hr_aten_get_formula (const json_t *size);
/* Its value when the file was made, or -1. */
gint64 hr_aten_get_hint (const json_t *size);
/* It as a number or an int64 scalar. NULL if no tensor so far tells it. */
HrAtenValue *hr_aten_size (HrAten *self, const json_t *size);
/* A list of those. */
HrAtenValue *hr_aten_sizes (HrAten *self, const json_t *meta);
/* Lets @tensor give each of its sizes that is not known yet. */
void hr_aten_learn_sizes (HrAten *self, HrAtenValue *tensor);
/* Says that @size is @value. */
void hr_aten_learn_size (HrAten *self, const json_t *size, HrAtenValue *value);
/* Works out symbols that the inputs have only as a × symbol + b. */
void hr_aten_solve_sizes (HrAten *self, const HrAtenValue *input);
/* Whether its elements lay in row-major order when the file was made. */
gboolean hr_aten_is_contiguous (const json_t *meta);

/* hr-aten-recipes.c */

/* An op's results, as one tensor or a list. NULL if the table has no recipe that fits. */
HrAtenValue *hr_aten_translate (HrAten *self, const HrAtenCall *call);
/* Follows a recipe that is not in the table. */
HrAtenValue *hr_aten_follow (HrAten *self, const HrAtenCall *call, const char *recipe);

/* hr-aten-table.c */

/* One way to write some ops. hr-aten-recipes.c gives the notation. */
typedef struct
{
  const char *names, *arguments, *recipe;
} HrAtenRecipe;

extern const HrAtenRecipe hr_aten_table[];

/* hr-aten-steps.c */

/* A lower-case function of a recipe. It is given @n_operands values, none of them NULL. */
typedef struct
{
  const char *name;
  guint n_operands;
  HrAtenValue *(*run) (HrAten *self, const HrAtenCall *call, HrAtenValue **operands);
} HrAtenStep;

extern const HrAtenStep hr_aten_steps[];

/* hr-aten-foreign.c */

/* Spells out one argument of a call to PyTorch, and lists its tensors. FALSE if it cannot. */
gboolean hr_aten_spell (HrAten *self, const HrAtenValue *value, GString *text, GPtrArray *tensors);
/* A node that only PyTorch can run, and with NULL @arguments not even that. For each result,
 * @shapes has a vector or None, and @dtypes a number. Gives a list of them. */
HrAtenValue *hr_aten_add_foreign (HrAten *self, const char *target, const char *arguments,
                                  GPtrArray *tensors, const HrAtenValue *shapes,
                                  const HrAtenValue *dtypes);
