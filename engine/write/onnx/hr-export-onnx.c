/* The chunked .onnx: the source file, with the nodes of its main graph written anew. */
#include "engine/base/hr-error.h"
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-onnx.h"
#include "engine/run/hr-stage.h"
#include "engine/write/hr-export-private.h"
#include "engine/write/onnx/hr-onnx-writer.h"
#include "engine/write/onnx/hr-tune.h"

#define FIRST_OPSET_WITH_SIZES 11     /* Range, and a Slice whose ends are inputs */
#define FIRST_OPSET_WITH_SEQUENCES 13 /* as the values that a Loop carries */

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

static GHashTable *
find_stale_infos (const HrScript *script)
{
  const HrSourceGraph *source = hr_model_get_graph (hr_graph_get_model (script->reference));
  GHashTable *stale = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < source->n_infos && script->n_loops > 0; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (script->reference, source->infos[i].name);

      if (tensor != NULL && tensor->producer != HR_NONE &&
          is_stale (script, &source->infos[i], tensor))
        g_hash_table_insert (stale, (gpointer) source->infos[i].name, (gpointer) &source->infos[i]);
    }
  return stale;
}

/* The graph's fields but for its nodes. @described gets the tensors that have a type. */
static void
copy_declarations (HrOnnxWriter *writer, HrWireSpan graph, GHashTable *described)
{
  HrWireReader *reader = hr_copier_get_reader (writer->copier);
  const HrScript *script = writer->script;
  g_autoptr (GHashTable) stale = find_stale_infos (script);
  HrWireField field;

  while (hr_wire_next (reader, &graph, &field))
    {
      gboolean is_info = field.number >= HR_GRAPH_INPUT && field.number <= HR_GRAPH_VALUE_INFO;
      HrWireField name_field =
          is_info ? hr_copier_find (writer->copier, field.body, HR_VALUE_NAME) : (HrWireField){ 0 };
      g_autofree char *name = hr_wire_dup_string (reader, &name_field);
      const HrTensor *tensor = hr_graph_find_tensor (script->shapes->graph, name);
      const HrValueInfo *info =
          field.number == HR_GRAPH_VALUE_INFO ? g_hash_table_lookup (stale, name) : NULL;

      if (field.number == HR_GRAPH_NODE ||
          (field.number == HR_GRAPH_OUTPUT && script->plan->outputs->len > 0) ||
          (field.number == HR_GRAPH_VALUE_INFO && tensor != NULL && tensor->producer != HR_NONE &&
           (!g_hash_table_contains (writer->defined, name) ||
            hr_onnx_needs_describing (writer, tensor))))
        continue;
      if (info != NULL)
        hr_wire_put_message (hr_rope_get_end (writer->graphs[0]), field.number,
                             hr_onnx_encode_info (&(HrValueInfo){ name, info->dtype, -1 }, FALSE));
      else
        hr_copier_copy (writer->copier, HR_MESSAGE_GRAPH, &field, writer->graphs[0]);
      g_hash_table_add (described, g_steal_pointer (&name));
    }
}

static HrRope *
write_graph (const HrScript *script, const HrSharding *sharding, HrCopier *copier, HrWireSpan graph)
{
  g_autoptr (GHashTable) described = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_auto (HrOnnxWriter) writer;

  hr_onnx_writer_init (&writer, script, copier, graph);
  writer.sharding = sharding;
  hr_onnx_writer_add_block (&writer, script->body, 0);
  copy_declarations (&writer, graph, described);
  for (guint i = 0; i < script->outputs->len; i++)
    {
      const HrTensor *tensor = ((const HrOperand *) script->outputs->pdata[i])->tensor;

      hr_wire_put_message (hr_rope_get_end (writer.graphs[0]), HR_GRAPH_OUTPUT,
                           hr_onnx_describe_tensor (&writer, script->shapes, tensor));
      g_hash_table_add (described, g_strdup (tensor->name));
    }
  hr_onnx_writer_describe (&writer, script->shapes, described);
  return g_steal_pointer (&writer.graphs[0]);
}

static HrRope *
write_model (const HrScript *script, const HrSharding *sharding, HrCopier *copier)
{
  HrWireReader *reader = hr_copier_get_reader (copier);
  HrRope *model = hr_rope_new ();
  HrWireField field;

  for (HrWireSpan rest = hr_wire_reader_get_span (reader); hr_wire_next (reader, &rest, &field);)
    if (field.number == HR_MODEL_GRAPH)
      hr_rope_add_message (model, field.number, write_graph (script, sharding, copier, field.body));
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
  old = g_file_test (path, G_FILE_TEST_IS_REGULAR) ? hr_onnx_read (path, NULL) : NULL;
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
  int opset = hr_model_get_opset (model, "");
  HrDialect dialect = { TRUE, opset >= FIRST_OPSET_WITH_SEQUENCES, opset >= FIRST_OPSET_WITH_SIZES,
                        job->options->unroll || opset < FIRST_OPSET_WITH_SIZES,
                        hr_onnx_check_node };
  GPtrArray *notes = job->result->notes;
  g_autoptr (HrScript) script = hr_script_new (job->graph, job->plan, job->progress, error);
  g_autoptr (HrCopier) copier = hr_copier_new (model, job->path);
  g_autoptr (HrRope) rope = NULL;

  /* Tuning comes between two writings, so that it knows which regions can be had at all. */
  if (script == NULL ||
      !hr_script_write (script,
                        &(HrDialect){ TRUE, dialect.has_sequences, dialect.has_sizes,
                                      !dialect.has_sizes, hr_onnx_check_node },
                        job->progress, error) ||
      (!job->options->all_regions &&
       !hr_tune_for_onnxruntime (job->graph, script->plan, notes, job->progress, error)) ||
      !hr_script_write (script, &dialect, job->progress, error))
    return FALSE;
  hr_script_report (script, job->result);
  if (dialect.unrolls && !job->options->unroll && script->n_loops > 0)
    g_ptr_array_add (
        notes, g_strdup_printf (
                   _ ("The regions are unrolled, since opset %d is too old for them to be loops."),
                   opset));
  if (!hr_model_check_weights (model, NULL))
    g_ptr_array_add (notes, g_strdup (_ ("The model’s weights are absent. The export points at the "
                                         "same files, so put them beside it.")));
  rope = write_model (script, job->sharding, copier);
  return hr_wire_reader_check (hr_copier_get_reader (copier), error) &&
         save (job, rope, copier, error);
}
