/* Which step each event of a profile belongs to, and where the two curves part. */
#include "engine/run/hr-profile-private.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/rules/hr-op.h"

/* The curves part where they differ by these shares of the larger value, and of the higher peak. */
#define PARTING_SHARE 0.15
#define PARTING_SHARE_OF_PEAK 0.05
/* Steps of loops that are written out to match PyTorch's ops. */
#define MAX_TURNS_STEPS (1 << 22)
/* Landmarks that may be passed over, as a fused attention passes over its products. */
#define LOOK_AHEAD 3

typedef struct
{
  const HrProgram *program;
  const HrGraph *graph;
  const HrStep *steps;
  guint n_steps, n_matched, n_events;
  guint64 *measured, *expected; /* by step */
  guint8 *is_seen;
} Overlay;

static void
note (Overlay *self, guint step, guint64 measured, guint64 expected)
{
  self->is_seen[step] = TRUE;
  self->measured[step] = MAX (self->measured[step], measured);
  self->expected[step] = MAX (self->expected[step], expected);
}

static void
add_name (GHashTable *steps, char *name, guint step)
{
  g_hash_table_insert (steps, name, GUINT_TO_POINTER (step + 1));
}

/* A fused or copied node's name begins with a node's or a tensor's of the source. */
static guint
find_named (GHashTable *steps, const char *name)
{
  g_autofree char *start = g_strdup (name);

  for (gsize length = strlen (start); length > 0; length--)
    if (!g_ascii_isalnum (start[length]))
      {
        start[length] = '\0';
        if (g_hash_table_contains (steps, start))
          return GPOINTER_TO_UINT (g_hash_table_lookup (steps, start)) - 1;
      }
  return HR_NONE;
}

static void
match_names (Overlay *self, const GArray *events)
{
  g_autoptr (GHashTable) steps = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  for (guint id = 0; id < hr_graph_get_n_nodes (self->graph); id++)
    {
      const HrSourceNode *source = hr_graph_get_node (self->graph, id)->source;
      guint step = hr_program_find_step (self->program, id);

      if (step == HR_NONE || source == NULL)
        continue;
      while (self->steps[step].is_fused && step + 1 < self->n_steps)
        step++;
      if (source->n_outputs > 0)
        add_name (steps, g_strdup (source->outputs[0]), step);
      add_name (steps,
                source->name[0] != '\0'
                    ? g_strdup (source->name)
                    : g_strdup_printf ("%s_%u", source->op_type, source->file_index),
                step);
    }
  for (guint i = 0; i < events->len; i++)
    {
      const HrProfileEvent *event = &g_array_index (events, HrProfileEvent, i);
      guint step = find_named (steps, event->name);

      self->n_matched += step != HR_NONE;
      if (step != HR_NONE)
        note (self, step, event->bytes, self->steps[step].live_bytes);
    }
  /* Shape arithmetic has no steps. */
  self->n_events = MIN (events->len, self->n_steps) / 2;
}

/* The class of a PyTorch op that is a landmark in any spelling of a model; else HR_OP_CLASS_OTHER.
 */
static HrOpClass
classify (const char *name)
{
  static const char *const products[] = { "addmm",  "baddbmm", "bmm", "einsum",
                                          "linear", "matmul",  "mm",  NULL };

  if (strstr (name, "softmax") != NULL || strstr (name, "scaled_dot_product") != NULL)
    return HR_OP_CLASS_SOFTMAX;
  if (g_str_has_prefix (name, "conv"))
    return HR_OP_CLASS_CONV;
  return g_strv_contains (products, name) ? HR_OP_CLASS_PRODUCT : HR_OP_CLASS_OTHER;
}

/* Appends the steps from @first to @last, which lie in @around, in the order in which they run. */
static void
write_out (const Overlay *self, guint first, guint last, guint around, GArray *order)
{
  guint n_loops;
  const HrProgramLoop *loops = hr_program_get_loops (self->program, &n_loops);

  for (guint step = first; step <= last; step++)
    {
      guint inner = self->steps[step].loop;

      if (inner == around)
        {
          g_array_append_val (order, step);
          continue;
        }
      while (loops[inner].parent != around)
        inner = loops[inner].parent;
      for (gint64 turn = 0; turn < loops[inner].n_chunks && order->len < MAX_TURNS_STEPS; turn++)
        write_out (self, step, loops[inner].last_step, inner, order);
      step = loops[inner].last_step;
    }
}

/* The next place after @from with a step of that class, counting on through further runs. */
static guint64
find_landmark (const Overlay *self, const GArray *order, guint64 from, HrOpClass wanted)
{
  for (guint64 place = from, passed = 0; place < from + order->len && passed < LOOK_AHEAD; place++)
    {
      const HrStep *step = &self->steps[g_array_index (order, guint, place % order->len)];
      HrOpClass found = hr_graph_get_node (self->graph, step->node)->def->op_class;

      if (step->kind == HR_STEP_OP && found == wanted)
        return place;
      passed += step->kind == HR_STEP_OP && found >= HR_OP_CLASS_SOFTMAX;
    }
  return G_MAXUINT64;
}

/* Ops between two landmarks cannot be told apart, so those steps share their highest figures. */
static void
note_stretch (Overlay *self, const GArray *order, guint64 from, guint64 end, guint64 measured)
{
  guint64 expected = 0;

  for (guint64 place = from; place < end; place++)
    {
      const HrStep *step = &self->steps[g_array_index (order, guint, place % order->len)];

      expected = MAX (expected, step->live_bytes + step->scratch_bytes);
    }
  for (guint64 place = from; place < end; place++)
    note (self, g_array_index (order, guint, place % order->len), measured, expected);
}

static void
match_landmarks (Overlay *self, const GArray *events)
{
  g_autoptr (GArray) order = g_array_new (FALSE, FALSE, sizeof (guint));
  guint64 next = 0, between = 0;

  write_out (self, 0, self->n_steps - 1, HR_NONE, order);
  for (guint i = 0; i < events->len && order->len > 0; i++)
    {
      const HrProfileEvent *event = &g_array_index (events, HrProfileEvent, i);
      HrOpClass op_class = classify (event->name);
      guint64 place =
          op_class != HR_OP_CLASS_OTHER ? find_landmark (self, order, next, op_class) : G_MAXUINT64;

      self->n_events += op_class != HR_OP_CLASS_OTHER;
      if (place == G_MAXUINT64)
        {
          between = MAX (between, event->bytes);
          continue;
        }
      if (between > 0)
        note_stretch (self, order, next, place, between);
      next = place + 1;
      if (strstr (event->name, "scaled_dot_product") != NULL &&
          find_landmark (self, order, next, HR_OP_CLASS_PRODUCT) != G_MAXUINT64)
        next = find_landmark (self, order, next, HR_OP_CLASS_PRODUCT) + 1;
      while (next % order->len != 0 &&
             self->steps[g_array_index (order, guint, (next - 1) % order->len)].is_fused)
        next++;
      note_stretch (self, order, place, next, event->bytes);
      self->n_matched++;
      between = 0;
    }
  if (between > 0 && order->len > 0)
    note_stretch (self, order, next, (MAX (next, 1) + order->len - 1) / order->len * order->len,
                  between);
}

/* A runtime's allocator never sees the inputs. */
static guint64
count_inputs (const Overlay *self, guint step)
{
  guint count;
  const guint *inputs = hr_graph_get_inputs (self->graph, &count);
  guint64 bytes = 0;

  for (guint i = 0; i < count; i++)
    {
      const HrStay *stay = hr_program_find_stay (self->program, inputs[i]);

      bytes += stay != NULL && stay->last_step >= step ? stay->bytes : 0;
    }
  return bytes;
}

static guint64
get_gap (const HrParting *parting)
{
  return MAX (parting->measured_bytes, parting->predicted_bytes) -
         MIN (parting->measured_bytes, parting->predicted_bytes);
}

static int
compare_gaps_falling (gconstpointer a, gconstpointer b)
{
  return (get_gap (a) < get_gap (b)) - (get_gap (a) > get_gap (b));
}

static void
find_partings (const Overlay *self, HrProfileFit *fit)
{
  double least = PARTING_SHARE_OF_PEAK *
                 (double) MAX (fit->peak_bytes, hr_program_get_peak_bytes (self->program));
  HrParting *open = NULL;

  for (guint step = 0; step < self->n_steps; step++)
    {
      HrParting here = { step, step, self->expected[step], fit->curve[step] };

      if (!self->is_seen[step])
        continue;
      if ((double) get_gap (&here) <=
          MAX (least, PARTING_SHARE * (double) MAX (here.predicted_bytes, here.measured_bytes)))
        open = NULL;
      else if (open == NULL)
        {
          g_array_append_val (fit->partings, here);
          open = &g_array_index (fit->partings, HrParting, fit->partings->len - 1);
        }
      else if (get_gap (&here) > get_gap (open))
        *open = (HrParting){ open->first_step, step, here.predicted_bytes, here.measured_bytes };
      else
        open->last_step = step;
    }
  g_array_sort (fit->partings, compare_gaps_falling);
}

static char *
summarise (const Overlay *self, const HrProfileFit *fit)
{
  const HrParting *widest =
      fit->partings->len > 0 ? &g_array_index (fit->partings, HrParting, 0) : NULL;
  g_autofree char *measured =
      hr_format_bytes (widest != NULL ? widest->measured_bytes : fit->peak_bytes);
  g_autofree char *predicted = hr_format_bytes (
      widest != NULL ? widest->predicted_bytes : hr_program_get_peak_bytes (self->program));
  const HrNode *node =
      widest != NULL ? hr_graph_get_node (self->graph, self->steps[widest->first_step].node) : NULL;

  if (widest == NULL)
    return g_strdup_printf (
        _ ("The profile follows the curve. Its tensors peak at %s, and %s was predicted."),
        measured, predicted);
  return g_strdup_printf (
      _ ("The profile parts from the curve from step %u on, %s “%s”. At the widest, it has %s "
         "where %s was predicted. Check that the run had these sizes and this plan."),
      widest->first_step, node->op_type, node->name, measured, predicted);
}

HrProfileFit *
hr_profile_lay_over (const HrProfile *self, const HrProgram *program, GError **error)
{
  guint count;
  const HrStep *steps = hr_program_get_steps (program, &count);
  g_autofree guint64 *measured = g_new0 (guint64, count + 1),
                     *expected = g_new0 (guint64, count + 1);
  g_autofree guint8 *is_seen = g_new0 (guint8, count + 1);
  Overlay overlay = {
    program, hr_program_get_graph (program), steps, count, 0, 0, measured, expected, is_seen
  };
  HrProfileFit *fit;

  if (count > 0)
    (self->runtime == HR_RUNTIME_ONNXRUNTIME ? match_names : match_landmarks) (&overlay,
                                                                               self->events);
  if (memchr (is_seen, TRUE, count) == NULL || overlay.n_matched < overlay.n_events / 2)
    {
      hr_fail (error, HR_ERROR_INVALID,
               _ ("The profile is of another model: few of its ops are this one’s."));
      return NULL;
    }
  fit = g_new (HrProfileFit, 1);
  *fit = (HrProfileFit){ count, g_new0 (guint64, count + 1), 0,
                         g_array_new (FALSE, FALSE, sizeof (HrParting)) };
  for (guint step = 0; step < count; step++)
    {
      fit->curve[step] = is_seen[step] || step == 0 ? measured[step] + count_inputs (&overlay, step)
                                                    : fit->curve[step - 1];
      fit->peak_bytes = MAX (fit->peak_bytes, fit->curve[step]);
    }
  find_partings (&overlay, fit);
  fit->summary = summarise (&overlay, fit);
  return fit;
}

void
hr_profile_fit_free (HrProfileFit *self)
{
  g_free (self->curve);
  g_array_unref (self->partings);
  g_free (self->summary);
  g_free (self);
}
