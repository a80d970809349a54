#include "engine/read/torch/hr-pt2.h"

#include "engine/graph/hr-model.h"
#include "engine/read/torch/hr-aten-scope.h"
#include "engine/read/torch/hr-pt2-weights.h"

#define SCHEMA_VERSION 8
#define IR_VERSION 11
#define OPSET 24
#define MAX_JSON_BYTES ((guint64) 256 << 20)

typedef struct
{
  HrAten *aten;
  HrAtenScope *scope;
  HrPt2Weights weights;
  GPtrArray *inputs, *outputs; /* HrAtenValue */
  GPtrArray *given;            /* HrAtenTensor and its name, for each input and weight */
  GHashTable *dims;            /* names, by formula */
  GByteArray *model;
} Reader;

/* Python writes Infinity and NaN, which JSON lacks. They become strings. */
static void
quote_constants (const char *text, gsize size, GString *out)
{
  gboolean is_quoted = FALSE, is_in_word = FALSE;

  for (gsize i = 0; i < size; i++)
    {
      gboolean starts = !is_quoted && !is_in_word &&
                        (text[i] == 'I' || text[i] == 'N' ||
                         (text[i] == '-' && i + 1 < size && text[i + 1] == 'I'));

      if (starts || (is_in_word && !g_ascii_isalpha (text[i])))
        {
          g_string_append_c (out, '"');
          is_in_word = starts;
        }
      g_string_append_c (out, text[i]);
      if (is_quoted && text[i] == '\\' && i + 1 < size)
        g_string_append_c (out, text[++i]);
      else if (text[i] == '"')
        is_quoted = !is_quoted;
    }
}

/* NULL if @name is, or after failing. */
static const json_t *
read_json (HrAten *aten, HrArchive *archive, const char *name)
{
  g_autoptr (GBytes) bytes = name != NULL && aten->error == NULL
                                 ? hr_archive_read (archive, name, MAX_JSON_BYTES, &aten->error)
                                 : NULL;
  g_autoptr (GString) text = g_string_new (NULL);
  g_autofree char *shown = NULL, *cause = NULL;
  json_error_t problem;
  json_t *json;

  if (bytes == NULL)
    return NULL;
  quote_constants (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes), text);
  if ((json = json_loadb (text->str, text->len, 0, &problem)) != NULL)
    return hr_pool_adopt (aten->pool, json, (GDestroyNotify) json_delete);
  shown = g_utf8_make_valid (name, -1);
  cause = g_utf8_make_valid (problem.text, -1);
  return hr_aten_fail (aten, HR_ERROR_INVALID, _ ("“%s” in the archive is not valid JSON: %s"),
                       shown, cause);
}

static const json_t *
read_program (HrAten *aten, HrArchive *archive, const char **name)
{
  const char *path = hr_archive_find (archive, "models/model.json");
  const json_t *program, *version;
  json_int_t major;

  path = path != NULL ? path : hr_archive_find (archive, "models/*.json");
  if (hr_archive_find (archive, "serialized_exported_program.json") != NULL)
    return hr_aten_fail (aten, HR_ERROR_UNSUPPORTED,
                         _ ("This program was saved by PyTorch 2.7 or older. Export and save it "
                            "again with PyTorch 2.9 or later."));
  if (path == NULL)
    return hr_aten_fail (
        aten, HR_ERROR_INVALID,
        _ ("This zip archive holds no exported program. Load a PyTorch checkpoint "
           "and save the model with torch.export.save; unpack any other archive."));
  if ((program = read_json (aten, archive, path)) == NULL)
    return NULL;
  *name = hr_pool_strndup (aten->pool, path + strlen ("models/"),
                           strlen (path) - strlen ("models/.json"));
  version = json_object_get (program, "schema_version");
  if ((major = json_integer_value (json_object_get (version, "major"))) != SCHEMA_VERSION)
    return hr_aten_fail (
        aten, HR_ERROR_UNSUPPORTED,
        major > SCHEMA_VERSION
            ? _ ("The program has version %lld of PyTorch’s schema, and Headroom reads version %d. "
                 "Update Headroom.")
            : _ ("The program has version %lld of PyTorch’s schema, and Headroom reads version %d. "
                 "Export and save it again with PyTorch 2.9 or later."),
        major, SCHEMA_VERSION);
  return program;
}

static void
note_given (Reader *self, const char *key, const char *name, HrAtenValue *value)
{
  const json_t *meta = hr_aten_scope_get_meta (self->scope, key);

  if (value == NULL || meta == NULL)
    return;
  value->text = name;
  value->keeps_name = TRUE;
  value->varies = json_is_true (json_object_get (meta, "requires_grad"));
  g_ptr_array_add (self->given, hr_aten_scope_define (self->scope, key, value));
  g_ptr_array_add (self->given, (gpointer) name);
}

static void
add_input (Reader *self, const json_t *argument)
{
  const char *name = hr_json_get_text (json_object_get (argument, "as_tensor"), "name"),
             *size = hr_json_get_text (json_object_get (argument, "as_sym_int"), "as_name");
  const json_t *meta = *name != '\0' ? hr_aten_scope_get_meta (self->scope, name) : NULL;
  HrAtenValue *value =
      hr_aten_new (self->aten, HR_ATEN_TENSOR,
                   meta != NULL ? hr_aten_read_dtype (json_object_get (meta, "dtype")) : HR_I64);

  if (meta == NULL && *size == '\0')
    return;
  g_ptr_array_add (self->inputs, value);
  value->text = size;
  if (meta != NULL)
    note_given (self, name, name, value);
}

static void
add_inputs (Reader *self, const json_t *specs)
{
  static const char *const kinds[] = { "parameter", "buffer", "tensor_constant" };
  HrAten *aten = self->aten;

  for (gsize i = 0; i < json_array_size (specs) && aten->error == NULL; i++)
    {
      const json_t *spec = json_array_get (specs, i);

      add_input (self, json_object_get (json_object_get (spec, "user_input"), "arg"));
      for (gsize k = 0; k < G_N_ELEMENTS (kinds); k++)
        {
          const json_t *weight = json_object_get (spec, kinds[k]), *meta;
          const char *key = hr_json_get_text (json_object_get (weight, "arg"), "name"),
                     *name = hr_json_get_text (weight, hr_aten_format (aten, "%s_name", kinds[k]));

          if (weight != NULL && (meta = hr_aten_scope_get_meta (self->scope, key)) != NULL)
            note_given (self, key, name,
                        hr_pt2_add_weight (aten, &self->weights, name, meta, k == 0));
        }
    }
  aten->stem = "size";
  for (guint i = 0; i < self->inputs->len; i++)
    hr_aten_learn_sizes (aten, self->inputs->pdata[i]);
  for (guint i = 0; i < self->inputs->len; i++)
    {
      HrAtenValue *input = self->inputs->pdata[i];

      hr_aten_solve_sizes (aten, input);
      if (input->meta == NULL)
        hr_aten_learn_size (
            aten,
            json_object_get (json_object_get (self->scope->graph, "sym_int_values"), input->text),
            input);
    }
}

/* Each output needs a node and a name of its own. */
static void
add_output (Reader *self, HrAtenValue *value, const char *name)
{
  HrAtenValue *own = value;

  if (value->producer == NULL || value->is_needed)
    own = hr_aten_op (self->aten, "Identity", value);
  if (own == NULL)
    return;
  if (own != value || name != NULL)
    own->text = name != NULL ? name : "output";
  own->meta = value->meta;
  own->keeps_name = own->is_needed = TRUE;
  g_ptr_array_add (self->outputs, own);
}

/* The program's tensors, and then the new value of each input or weight that it writes to. */
static void
add_outputs (Reader *self, const json_t *outputs)
{
  self->aten->metadata = NULL;
  for (gsize i = 0; i < json_array_size (outputs); i++)
    {
      HrAtenValue *value = hr_aten_scope_read (self->scope, json_array_get (outputs, i));

      if (value->kind == HR_ATEN_TENSOR)
        add_output (self, value, NULL);
    }
  for (guint i = 0; i < self->given->len; i += 2)
    {
      const HrAtenTensor *tensor = self->given->pdata[i];

      if (tensor->version > 0 && !tensor->value->is_needed)
        add_output (
            self, tensor->value,
            hr_aten_format (self->aten, "%s.updated", (const char *) self->given->pdata[i + 1]));
    }
}

/* PyTorch forgets a dimension's name, so it takes that of the first input and axis that have it. */
static const char *
name_dim (Reader *self, const HrAtenValue *tensor, gsize axis, const json_t *size)
{
  const char *name = g_hash_table_lookup (self->dims, hr_aten_get_formula (size));

  if (name != NULL || tensor->producer != NULL)
    return name;
  name = hr_aten_format (self->aten, "%s:%" G_GSIZE_FORMAT, tensor->name, axis);
  g_hash_table_insert (self->dims, (gpointer) hr_aten_get_formula (size), (gpointer) name);
  hr_aten_put_entry (self->model, HR_MODEL_METADATA,
                     hr_aten_format (self->aten, "headroom.dim.%s", name),
                     hr_aten_format (self->aten, "%" G_GINT64_FORMAT, hr_aten_get_hint (size)));
  return name;
}

static void
describe (Reader *self, const HrAtenValue *tensor, GByteArray *graph, guint32 number)
{
  const json_t *sizes = json_object_get (tensor->meta, "sizes");
  GByteArray *info = g_byte_array_new (), *type = g_byte_array_new (),
             *element = g_byte_array_new (), *shape = g_byte_array_new ();

  for (gsize axis = 0; axis < json_array_size (sizes); axis++)
    {
      const json_t *size = json_array_get (sizes, axis);
      GByteArray *dim = g_byte_array_new ();
      const char *name;

      if (hr_aten_get_formula (size) == NULL)
        hr_wire_put_int (dim, HR_DIM_VALUE, hr_aten_get_hint (size));
      else if ((name = name_dim (self, tensor, axis, size)) != NULL)
        hr_wire_put_string (dim, HR_DIM_NAME, name);
      hr_wire_put_message (shape, HR_SHAPE_DIM, dim);
    }
  hr_wire_put_int (element, HR_TYPE_ELEMENT, tensor->dtype);
  hr_wire_put_message (element, HR_TYPE_SHAPE, shape);
  hr_wire_put_message (type, HR_TYPE_TENSOR, element);
  hr_wire_put_string (info, HR_VALUE_NAME, tensor->name);
  hr_wire_put_message (info, HR_VALUE_TYPE, type);
  if (number == HR_GRAPH_INPUT)
    hr_aten_put_entry (info, HR_VALUE_METADATA, HR_KIND_KEY, "USER_INPUT");
  hr_wire_put_message (graph, number, info);
}

static void
import_opset (GByteArray *model, const char *domain, int version)
{
  GByteArray *opset = g_byte_array_new ();

  hr_wire_put_string (opset, HR_OPSET_DOMAIN, domain);
  hr_wire_put_int (opset, HR_OPSET_VERSION, version);
  hr_wire_put_message (model, HR_MODEL_OPSET, opset);
}

static void
write_model (Reader *self)
{
  GByteArray *graph = g_byte_array_new ();
  gboolean has_foreign = FALSE;

  hr_wire_put_int (self->model, HR_MODEL_IR_VERSION, IR_VERSION);
  hr_wire_put_string (graph, HR_GRAPH_NAME, "main");
  hr_aten_write (self->aten, self->inputs, self->outputs, graph);
  for (guint i = 0; i < self->inputs->len; i++)
    describe (self, self->inputs->pdata[i], graph, HR_GRAPH_INPUT);
  for (guint i = 0; i < self->outputs->len; i++)
    describe (self, self->outputs->pdata[i], graph, HR_GRAPH_OUTPUT);
  for (guint i = 0; i < self->aten->nodes->len; i++)
    {
      const HrAtenNode *node = self->aten->nodes->pdata[i];

      for (guint k = 0; *node->domain != '\0' && k < node->outputs->len; k++)
        {
          const HrAtenValue *result = node->outputs->pdata[k];

          has_foreign |= result->name != NULL;
          if (result->name != NULL && result->meta != NULL)
            describe (self, result, graph, HR_GRAPH_VALUE_INFO);
        }
    }
  hr_wire_put_message (self->model, HR_MODEL_GRAPH, graph);
  import_opset (self->model, "", OPSET);
  if (has_foreign)
    import_opset (self->model, HR_FOREIGN_DOMAIN, 1);
}

static const json_t *
read_index (HrAten *aten, HrArchive *archive, const char *folder, const char *model)
{
  const char *name = hr_aten_format (aten, "data/%s/%s_%s_config.json", folder, model, folder);

  return hr_archive_get_size (archive, name) > 0
             ? json_object_get (read_json (aten, archive, name), "config")
             : NULL;
}

GBytes *
hr_pt2_translate (HrBlob *blob, GError **error)
{
  g_autoptr (HrArchive) archive = hr_archive_open (blob, error);
  g_autoptr (GByteArray) model = g_byte_array_new ();
  g_auto (HrAten) aten;
  const json_t *module, *graph;
  const char *name = "";
  Reader self;

  hr_aten_init (&aten);
  if (archive == NULL)
    return NULL;
  module = json_object_get (read_program (&aten, archive, &name), "graph_module");
  graph = json_object_get (module, "graph");
  self = (Reader){ &aten,
                   hr_aten_scope_new (&aten, graph),
                   { archive, read_index (&aten, archive, "weights", name),
                     read_index (&aten, archive, "constants", name) },
                   hr_aten_new_array (&aten),
                   hr_aten_new_array (&aten),
                   hr_aten_new_array (&aten),
                   hr_aten_new_table (&aten),
                   model };
  add_inputs (&self, json_object_get (json_object_get (module, "signature"), "input_specs"));
  hr_aten_add_nodes (self.scope);
  if (aten.error == NULL)
    add_outputs (&self, json_object_get (graph, "outputs"));
  if (aten.error != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&aten.error));
      return NULL;
    }
  write_model (&self);
  return hr_blob_check_unchanged (blob, error)
             ? g_byte_array_free_to_bytes (g_steal_pointer (&model))
             : NULL;
}
