/* What PyTorch's exporter records: whether a tensor was a parameter or a buffer, and the line of
 * code that made a node. */
#include "engine/read/onnx/hr-parser.h"

#include "engine/read/onnx/hr-onnx-fields.h"

#define MAX_TRACE_BYTES 32768
/* A tensor that the optimiser worked out has no kind, but lists those that went into it. */
#define SOURCES_KEY "pkg.onnxscript.optimizer.folded_from"
/* Of the graph. It has the kinds of the tensors that were folded away too. */
#define SIGNATURE_KEY "pkg.torch.export.ExportedProgram.graph_signature"

typedef struct
{
  HrParser *parser;
  GHashTable *origins; /* name → HrOrigin */
  GHashTable *sources; /* name → a list as Python prints it */
  gboolean has_signature;
} Record;

static void
set_kind (Record *self, const char *name, const char *kind)
{
  HrOrigin origin = g_str_equal (kind, "PARAMETER")      ? HR_ORIGIN_PARAMETER
                    : g_str_equal (kind, HR_FROZEN_KIND) ? HR_ORIGIN_FROZEN
                    : g_str_equal (kind, "USER_INPUT")   ? HR_ORIGIN_ARGUMENT
                    : g_str_equal (kind, "BUFFER") || g_str_equal (kind, "CONSTANT_TENSOR")
                        ? HR_ORIGIN_FIXED
                        : HR_ORIGIN_UNKNOWN;

  if (origin != HR_ORIGIN_UNKNOWN)
    g_hash_table_insert (self->origins, g_strdup (name), GUINT_TO_POINTER (origin));
}

/* Its lines are such as "b_rope_freq: BUFFER target='rope.freq' persistent=False". */
static void
read_signature (Record *self, HrWireSpan graph)
{
  g_autofree char *text =
      hr_parser_dup_entry (self->parser, graph, HR_GRAPH_METADATA, SIGNATURE_KEY);
  g_autoptr (GRegex) line = NULL;
  g_autoptr (GMatchInfo) match = NULL;

  if (text == NULL)
    return;
  line = g_regex_new ("^\\w+: ([A-Z_]+) target='([^'\\n]*)'", G_REGEX_MULTILINE | G_REGEX_RAW, 0,
                      NULL);
  for (g_regex_match (line, text, 0, &match); g_match_info_matches (match);
       g_match_info_next (match, NULL))
    {
      g_autofree char *kind = g_match_info_fetch (match, 1), *name = g_match_info_fetch (match, 2);

      set_kind (self, name, kind);
      self->has_signature = TRUE;
    }
}

/* Reads the metadata of each of the graph's fields that has @number. */
static void
read_tensors (Record *self, HrWireSpan graph, guint32 number, guint32 name_number,
              guint32 metadata_number)
{
  HrWireField field;

  while (hr_parser_next (self->parser, &graph, number, &field))
    {
      g_autofree char *kind =
          hr_parser_dup_entry (self->parser, field.body, metadata_number, HR_KIND_KEY);
      g_autofree char *sources =
          hr_parser_dup_entry (self->parser, field.body, metadata_number, SOURCES_KEY);
      const char *name = kind != NULL || sources != NULL
                             ? hr_parser_find_text (self->parser, field.body, name_number)
                             : NULL;

      if (kind != NULL)
        set_kind (self, name, kind);
      else if (sources != NULL)
        g_hash_table_insert (self->sources, (gpointer) name, g_steal_pointer (&sources));
    }
}

/* Whether it is a name that the exporter gives to what it adds itself. */
static gboolean
is_serial (const char *name)
{
  return g_str_has_prefix (name, "val_") && name[4 + strspn (name + 4, "0123456789")] == '\0';
}

static HrOrigin
find_origin (const Record *self, const char *name)
{
  const char *list = g_hash_table_lookup (self->sources, name);
  g_auto (GStrv) parts = NULL;
  HrOrigin origin = HR_ORIGIN_FIXED;

  if (list == NULL)
    return GPOINTER_TO_UINT (g_hash_table_lookup (self->origins, name));
  parts = g_strsplit (list, "'", -1);
  for (guint i = 1, count = g_strv_length (parts); i < count; i += 2)
    {
      HrOrigin source = GPOINTER_TO_UINT (g_hash_table_lookup (self->origins, parts[i]));

      if (source == HR_ORIGIN_PARAMETER)
        return source;
      if (source == HR_ORIGIN_UNKNOWN && !self->has_signature && !is_serial (parts[i]))
        origin = HR_ORIGIN_UNKNOWN;
    }
  return origin;
}

void
hr_parser_read_origins (HrParser *parser, HrWireSpan message, HrSourceGraph *graph)
{
  g_autoptr (GHashTable) origins = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GHashTable) sources = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free);
  Record self = { parser, origins, sources };

  read_signature (&self, message);
  read_tensors (&self, message, HR_GRAPH_VALUE_INFO, HR_VALUE_NAME, HR_VALUE_METADATA);
  read_tensors (&self, message, HR_GRAPH_INPUT, HR_VALUE_NAME, HR_VALUE_METADATA);
  read_tensors (&self, message, HR_GRAPH_INITIALIZER, HR_TENSOR_PROTO_NAME,
                HR_TENSOR_PROTO_METADATA);
  for (guint i = 0; i < graph->n_initializers; i++)
    ((HrStored *) graph->initializers)[i].origin = find_origin (&self, graph->initializers[i].name);
  for (guint i = 0; i < graph->n_inputs; i++)
    ((HrValueInfo *) graph->inputs)[i].origin = find_origin (&self, graph->inputs[i].name);
}

/* The newer exporter lists frames as Python does. The older one lists "FILE(LINE): function", from
 * the innermost. */
const char *
hr_parser_read_code_place (HrParser *parser, HrWireSpan message)
{
  static GRegex *frame;
  HrWireField field = hr_parser_find_entry (parser, message, HR_NODE_PROTO_METADATA, HR_TRACE_KEY);
  g_autofree char *trace = NULL, *place = NULL;
  g_autoptr (GMatchInfo) match = NULL;
  gboolean takes_last = field.number != 0;

  if (!takes_last)
    field = hr_parser_find (parser, message, HR_NODE_PROTO_DOC);
  if (field.number == 0 || field.body.end - field.body.start > MAX_TRACE_BYTES ||
      (trace = hr_wire_dup_string (parser->wire, &field)) == NULL)
    return NULL;
  if (g_once_init_enter (&frame))
    g_once_init_leave (&frame, g_regex_new ("^(?| *File \"([^\"\\n]{1,400})\", line (\\d{1,9})|"
                                            "([^\\n]{1,400}\\.py)\\((\\d{1,9})\\): )",
                                            G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL));
  for (g_regex_match (frame, trace, 0, &match);
       g_match_info_matches (match) && (takes_last || place == NULL);
       g_match_info_next (match, NULL))
    {
      g_autofree char *file = g_match_info_fetch (match, 1), *line = g_match_info_fetch (match, 2);

      if (strstr (file, "/torch/") != NULL || strstr (file, "\\torch\\") != NULL)
        continue;
      g_free (place);
      place = g_strdup_printf ("%s:%s", file, line);
    }
  return place != NULL ? hr_parser_keep_text (parser, place) : NULL;
}
