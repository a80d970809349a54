/* The chunked .onnx: the source file, with the nodes of its main graph written anew. */
#include "engine/base/hr-error.h"
#include "engine/read/hr-read.h"
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/run/hr-stage.h"
#include "engine/write/hr-export-private.h"
#include "engine/write/onnx/hr-onnx-writer.h"

#define FIRST_OPSET_WITH_SIZES 11 /* Range, and a Slice whose ends are inputs */

#define LEAST_SHAPED_ARENA ((guint64) 8 << 20)

/* Whether the file fixes a size that need not be so. A runtime would take that for what we read. */
static gboolean
is_stale (const HrScript *script, const HrValueInfo *info, const HrTensor *tensor)
{
  for (int axis = 0; axis < info->rank; axis++)
    if (info->rank != tensor->shape.rank ||
        (info->dims[axis] >= 0 &&
         !hr_size_is (hr_shapes_get_dims (script->guarded, tensor)[axis], info->dims[axis])))
      return TRUE;
  return FALSE;
}

/* The HrValueInfo of the inner tensors, by name, as an export with loops or slices gives them. It
 * names no dimension, since ONNX Runtime would keep a buffer for the next tensor with the same
 * names. */
static GHashTable *
loosen_infos (const HrScript *script)
{
  const HrSourceGraph *source = hr_graph_get_source (script->reference);
  GHashTable *infos = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free);

  for (const HrValueInfo *info = source->infos;
       info < source->infos + source->n_infos && script->n_loops + script->plan->slices->len > 0;
       info++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (script->reference, info->name);
      HrValueInfo loose = { info->name, info->dtype, info->rank, info->dims };

      if (tensor == NULL || tensor->producer == HR_NONE || info->dtype == HR_DTYPE_UNKNOWN)
        continue;
      loose.rank = is_stale (script, info, tensor) ? -1 : info->rank;
      g_hash_table_insert (infos, (gpointer) info->name, g_memdup2 (&loose, sizeof loose));
    }
  return infos;
}

/* The graph's fields but for its nodes. @described gets the tensors that have a type. */
static void
copy_declarations (HrOnnxWriter *writer, HrWireSpan graph, GHashTable *described)
{
  HrWireReader *reader = hr_copier_get_reader (writer->copier);
  const HrScript *script = writer->script;
  g_autoptr (GHashTable) infos = loosen_infos (script);
  HrWireField field;

  while (hr_wire_next (reader, &graph, &field))
    {
      gboolean is_info = field.number >= HR_GRAPH_INPUT && field.number <= HR_GRAPH_VALUE_INFO;
      HrWireField name_field =
          is_info ? hr_copier_find (writer->copier, field.body, HR_VALUE_NAME) : (HrWireField){ 0 };
      g_autofree char *name = hr_wire_dup_string (reader, &name_field);
      const HrTensor *tensor = hr_graph_find_tensor (script->shapes->graph, name);
      const HrValueInfo *info =
          field.number == HR_GRAPH_VALUE_INFO ? g_hash_table_lookup (infos, name) : NULL;

      if (field.number == HR_GRAPH_NODE ||
          (field.number == HR_GRAPH_OUTPUT && hr_plan_changes_outputs (script->plan)) ||
          (field.number == HR_GRAPH_VALUE_INFO && tensor != NULL && tensor->producer != HR_NONE &&
           (!g_hash_table_contains (writer->defined, name) ||
            hr_onnx_needs_describing (writer, tensor))))
        continue;
      if (info != NULL)
        hr_wire_put_message (hr_rope_get_end (writer->graphs[0]), field.number,
                             hr_onnx_encode_info (info));
      else
        hr_copier_copy (writer->copier, HR_MESSAGE_GRAPH, &field, writer->graphs[0]);
      g_hash_table_add (described, g_steal_pointer (&name));
    }
}

/* ONNX wants a rank for every output. Where none is proved, the file's own word is good enough. */
static GByteArray *
describe_output (HrOnnxWriter *writer, const HrTensor *tensor)
{
  const HrShapes *shapes = writer->script->shapes;
  const HrSourceGraph *source = hr_graph_get_source (shapes->graph);
  gint64 dims[HR_MAX_RANK];

  memset (dims, -1, sizeof dims);
  for (guint i = 0; i < source->n_outputs && !hr_shapes_know_rank (shapes, tensor); i++)
    if (g_str_equal (source->outputs[i].name, tensor->name) && source->outputs[i].rank >= 0)
      return hr_onnx_encode_info (
          &(HrValueInfo){ tensor->name, tensor->dtype, tensor->shape.rank, dims });
  return hr_onnx_describe_tensor (writer, shapes, tensor);
}

static HrRope *
write_graph (const HrScript *script, const HrSharding *sharding, const HrProgram *program,
             int opset, HrCopier *copier, HrWireSpan graph)
{
  g_autoptr (GHashTable) described = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_auto (HrOnnxWriter) writer;

  hr_onnx_writer_init (&writer, script, copier, graph);
  writer.sharding = sharding;
  writer.opset = opset;
  writer.shapes_arena =
      program != NULL && hr_program_get_arena_bytes (program) >= LEAST_SHAPED_ARENA;
  hr_onnx_writer_add_block (&writer, script->body, 0);
  if (writer.shapes_arena)
    hr_onnx_add_primers (&writer, program);
  copy_declarations (&writer, graph, described);
  for (guint i = 0; i < script->outputs->len; i++)
    {
      const HrTensor *tensor = ((const HrOperand *) script->outputs->pdata[i])->tensor;

      hr_wire_put_message (hr_rope_get_end (writer.graphs[0]), HR_GRAPH_OUTPUT,
                           describe_output (&writer, tensor));
      g_hash_table_add (described, g_strdup (tensor->name));
    }
  hr_onnx_writer_describe (&writer, script->shapes, described);
  return g_steal_pointer (&writer.graphs[0]);
}

static gboolean
is_standard_opset (HrCopier *copier, const HrWireField *field)
{
  HrWireField domain_field = hr_copier_find (copier, field->body, HR_OPSET_DOMAIN);
  g_autofree char *domain = hr_wire_dup_string (hr_copier_get_reader (copier), &domain_field);

  return domain[0] == '\0' || g_str_equal (domain, "ai.onnx");
}

static GByteArray *
encode_opset (int opset)
{
  GByteArray *message = g_byte_array_new ();

  hr_wire_put_string (message, HR_OPSET_DOMAIN, "");
  hr_wire_put_int (message, HR_OPSET_VERSION, opset);
  return message;
}

static HrRope *
write_model (const HrScript *script, const HrSharding *sharding, const HrProgram *program,
             int opset, HrCopier *copier)
{
  HrWireReader *reader = hr_copier_get_reader (copier);
  HrRope *model = hr_rope_new ();
  HrWireField field;

  for (HrWireSpan rest = hr_wire_reader_get_span (reader); hr_wire_next (reader, &rest, &field);)
    if (field.number == HR_MODEL_GRAPH)
      hr_rope_add_message (model, field.number,
                           write_graph (script, sharding, program, opset, copier, field.body));
    else if (field.number == HR_MODEL_OPSET &&
             opset != hr_model_get_opset (hr_graph_get_model (script->reference), "") &&
             is_standard_opset (copier, &field))
      hr_wire_put_message (hr_rope_get_end (model), field.number, encode_opset (opset));
    else if (sharding != NULL && field.number == HR_MODEL_IR_VERSION)
      hr_wire_put_int (hr_rope_get_end (model), field.number,
                       (gint64) MAX (field.value, HR_FIRST_IR_WITH_DEVICES));
    else if (sharding == NULL || field.number != HR_MODEL_CONFIGURATION ||
             !hr_onnx_is_own_configuration (copier, &field))
      hr_copier_copy (copier, HR_MESSAGE_MODEL, &field, model);
  if (sharding != NULL)
    hr_wire_put_message (hr_rope_get_end (model), HR_MODEL_CONFIGURATION,
                         hr_onnx_encode_configuration (sharding));
  return model;
}

/* The side file may be replaced only along with the model that points at it. */
static gboolean
check_data_file (const char *path, const char *data_path, GError **error)
{
  g_autoptr (HrModel) old = NULL;

  if (!g_file_test (data_path, G_FILE_TEST_EXISTS))
    return TRUE;
  old = g_file_test (path, G_FILE_TEST_IS_REGULAR) ? hr_model_read (path, NULL) : NULL;
  for (guint i = 0; old != NULL && hr_model_get_side_files (old)[i] != NULL; i++)
    if (hr_file_is_same (hr_model_get_side_files (old)[i], data_path))
      return TRUE;
  return hr_export_refuse_side_file (path, data_path, error);
}

/* Both files are whole on the disk before either replaces an old one. */
static gboolean
save (const HrExportJob *job, const HrRope *rope, const HrCopier *copier, GError **error)
{
  const HrModel *model = hr_graph_get_model (job->graph);
  g_autoptr (HrFileWriter) file = hr_file_writer_new (job->path, error), data_file = NULL;
  const char *data_path;
  const HrRope *data = hr_copier_get_data (copier, &data_path);
  HrStage stage;

  if (file == NULL ||
      !hr_rope_write (rope, file,
                      hr_stage_begin (&stage, job->progress, 0.2, 0.5, _ ("Writing the model")),
                      error) ||
      !hr_file_writer_flush (file, error))
    return FALSE;
  if (hr_rope_get_size (data) > 0)
    {
      if (!hr_export_check_target (model, data_path, error) ||
          !check_data_file (job->path, data_path, error) ||
          (data_file = hr_file_writer_new (data_path, error)) == NULL ||
          !hr_rope_write (data, data_file,
                          hr_stage_begin (&stage, job->progress, 0.5, 1, _ ("Writing the weights")),
                          error))
        return FALSE;
      g_ptr_array_add (job->result->files, g_strdup (data_path));
    }
  return hr_blob_check_unchanged (hr_model_get_blob (model), error) &&
         (data_file == NULL || hr_file_writer_commit (data_file, error)) &&
         hr_file_writer_commit (file, error);
}

gboolean
hr_export_onnx (const HrExportJob *job, GError **error)
{
  const HrModel *model = hr_graph_get_model (job->graph);
  const HrSourceGraph *source = hr_model_get_graph (model);
  int opset = hr_model_get_opset (model, "");
  const char *obstacle = NULL;
  gboolean has_sizes = opset >= FIRST_OPSET_WITH_SIZES ||
                       (!job->options->unroll && hr_onnx_can_raise (job->graph, &obstacle));
  HrDialect dialect = { TRUE, has_sizes, job->options->unroll || !has_sizes, hr_onnx_check_node };
  GPtrArray *notes = job->result->notes;
  g_autoptr (HrScript) script = hr_script_new (job->graph, job->plan, job->progress, error);
  g_autoptr (HrCopier) copier = hr_copier_new (model, job->path);
  g_autoptr (HrRope) rope = NULL;
  HrProgramOptions options = job->options->program;
  gint64 scale;

  for (const HrSourceNode *node = source->nodes;
       script != NULL && node < source->nodes + source->n_nodes; node++)
    if (g_str_equal (node->domain, HR_FOREIGN_DOMAIN))
      return hr_fail (
          error, HR_ERROR_UNSUPPORTED,
          _ ("The %s that makes “%s” cannot be written in ONNX; export the model as .py instead."),
          node->op_type, node->name);
  if (script == NULL || !hr_script_write (script, &dialect, job->progress, error))
    return FALSE;
  hr_script_report (script, job->result);
  if (dialect.unrolls && !job->options->unroll && script->n_loops > 0)
    g_ptr_array_add (
        notes, g_strdup_printf (
                   _ ("The regions are unrolled, since opset %d is too old for them to be loops."),
                   opset));
  if (obstacle != NULL && job->plan->regions->len > 0)
    g_ptr_array_add (
        notes,
        g_strdup_printf (_ ("The opset cannot be raised, since %s may then mean something else."),
                         obstacle));
  if (has_sizes && opset < FIRST_OPSET_WITH_SIZES && script->n_loops > 0)
    {
      g_ptr_array_add (notes,
                       g_strdup_printf (_ ("Raised the opset from %d to %d, which loops need."),
                                        opset, FIRST_OPSET_WITH_SIZES));
      opset = FIRST_OPSET_WITH_SIZES;
    }
  if (!hr_model_check_weights (model, NULL))
    g_ptr_array_add (notes, g_strdup (_ ("The model’s weights are absent. The export points at the "
                                         "same files, so put them beside it.")));
  options.unrolls = dialect.unrolls;
  if (!hr_export_weigh (job, &options, error))
    return FALSE;
  if (job->result->program != NULL &&
      hr_primers_are_needed (hr_program_get_primers (job->result->program)) &&
      hr_onnx_find_primer_scale (script, job->result->program, &scale) == NULL)
    {
      options.no_primers = TRUE;
      if (!hr_export_weigh (job, &options, error))
        return FALSE;
    }
  rope = write_model (script, job->sharding, job->result->program, opset, copier);
  return hr_wire_reader_check (hr_copier_get_reader (copier), error) &&
         save (job, rope, copier, error);
}
