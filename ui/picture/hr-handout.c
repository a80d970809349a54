#include "ui/picture/hr-handout.h"

#include "engine/base/hr-error.h"
#include "engine/lesson/hr-lesson-check.h"
#include "engine/write/hr-export.h"
#include "ui/picture/hr-picture.h"
#include "ui/picture/hr-sheet.h"

#include <pango/pangocairo.h>

#define MARGIN 60.0
#define WIDTH (HR_REPORT_WIDTH - 2 * MARGIN)
#define BOTTOM (HR_REPORT_HEIGHT - MARGIN)
#define INDENT 16.0
#define TEXT_SIZE 13.0
#define CURVE_HEIGHT 180.0
#define GRAPH_HEIGHT 250.0
#define GRAPH_SCALE 0.7
#define STEP_ROOM 210.0 /* a step starts on a new page if less is left */

typedef struct
{
  const HrLesson *lesson;
  HrModel *model;
  GPtrArray *answers; /* NULL for the learner's copy */
  const HrProgress *progress;
  const HrPalette *palette;
  cairo_t *cr;
  double y;
  guint page;
} Handout;

static void
end_page (Handout *self)
{
  g_autofree char *text = g_strdup_printf ("%s · %u", self->lesson->title, ++self->page);

  hr_text_draw (self->cr, MARGIN, HR_REPORT_HEIGHT - 40, text,
                &(HrTextStyle){ 10, self->palette->dim_text, .max_width = WIDTH });
  cairo_show_page (self->cr);
  self->y = MARGIN;
}

static void
make_room (Handout *self, double height)
{
  if (self->y + height > BOTTOM)
    end_page (self);
}

/* An indented paragraph has a bar in its colour beside it. */
static void
write_paragraph (Handout *self, const char *text, HrTextStyle style, const HrColor *bar)
{
  g_autoptr (PangoLayout) layout = hr_text_create_layout (self->cr, "", &style);
  g_autofree char *markup = hr_lesson_text_to_markup (text);
  double indent = bar != NULL ? INDENT : 0, gap = 0.5 * style.size, pitch = 1.4 * style.size;

  pango_layout_set_single_paragraph_mode (layout, FALSE);
  pango_layout_set_width (layout, pango_units_from_double (WIDTH - indent));
  pango_layout_set_wrap (layout, PANGO_WRAP_WORD_CHAR);
  pango_layout_set_markup (layout, markup, -1);
  for (GSList *line = pango_layout_get_lines_readonly (layout); line != NULL; line = line->next)
    {
      double height = pitch + (line->next == NULL ? gap : 0);

      make_room (self, pitch);
      if (bar != NULL)
        {
          hr_cairo_set_color (self->cr, *bar, 1);
          cairo_rectangle (self->cr, MARGIN, self->y - 3, 3, height + 0.2);
          cairo_fill (self->cr);
        }
      hr_cairo_set_color (self->cr, style.color, 1);
      cairo_move_to (self->cr, MARGIN + indent, self->y + style.size);
      pango_cairo_show_layout_line (self->cr, line->data);
      cairo_new_path (self->cr);
      self->y += height;
    }
}

/* @text and @bar may be NULL. */
static void
write_text (Handout *self, const char *text, const HrColor *bar)
{
  g_auto (GStrv) paragraphs = g_strsplit (text != NULL ? text : "", "\n\n", -1);

  for (guint i = 0; paragraphs[i] != NULL; i++)
    write_paragraph (self, paragraphs[i], (HrTextStyle){ TEXT_SIZE, self->palette->text }, bar);
}

static void
write_labelled (Handout *self, const char *label, const char *text, const HrColor *bar)
{
  g_autofree char *both = g_strdup_printf ("**%s**\n%s", label, text);

  make_room (self, 5 * TEXT_SIZE);
  write_text (self, both, bar);
}

/* The sizes, and how each region that repeats no other is split. */
static char *
dup_caption (const HrSheet *sheet, const HrSnapshot *snapshot)
{
  g_autofree char *sizes = hr_sheet_dup_subtitle (sheet);
  GString *caption = g_string_new (sizes);

  for (guint i = 0; i < snapshot->plan->regions->len; i++)
    {
      g_autofree char *split = hr_snapshot_describe_region (snapshot, i);

      if (snapshot->regions[i].leader == i)
        g_string_append_printf (caption, " · %s", split);
    }
  return g_string_free (caption, FALSE);
}

static gboolean
draw_model (Handout *self, const HrLessonSetup *setup, gboolean with_graph, GError **error)
{
  g_autoptr (HrPlan) plan = hr_lesson_setup_resolve (setup, self->model, self->progress, error);
  g_autoptr (HrSnapshot) snapshot =
      plan != NULL ? hr_snapshot_new (self->model, plan, &setup->options, NULL, error) : NULL;
  g_autofree char *caption = NULL;
  HrSheet sheet;

  if (snapshot == NULL)
    return FALSE;
  hr_sheet_init (&sheet, snapshot, NULL, self->palette);
  caption = dup_caption (&sheet, snapshot);
  make_room (self, CURVE_HEIGHT + 30 + (with_graph ? GRAPH_HEIGHT : 0));
  hr_text_draw (self->cr, MARGIN, self->y += 4, caption,
                &(HrTextStyle){ 10.5, self->palette->dim_text, .max_width = WIDTH });
  self->y += 18;
  if (with_graph)
    self->y += hr_sheet_draw_peak_module (
        &sheet, self->cr, &(HrRect){ MARGIN, self->y, WIDTH, GRAPH_HEIGHT }, GRAPH_SCALE);
  hr_sheet_draw_curve (&sheet, self->cr, &(HrRect){ MARGIN, self->y, WIDTH, CURVE_HEIGHT });
  self->y += CURVE_HEIGHT + 6;
  hr_sheet_clear (&sheet);
  return TRUE;
}

static void
write_question (Handout *self, const HrQuestion *question)
{
  const HrColor *bar = &self->palette->planned;

  make_room (self, (5 + 2 * MAX (question->choices->len, 2)) * TEXT_SIZE);
  write_labelled (self, _ ("Predict"), question->text, bar);
  for (guint i = 0; i < question->choices->len; i++)
    {
      g_autofree char *line = g_strconcat ("○  ", question->choices->pdata[i], NULL);

      write_text (self, line, bar);
    }
  if (question->choices->len == 0 && self->answers == NULL)
    {
      g_autofree char *line = g_strconcat (
          "\n________________  ",
          hr_quantity_get_unit (&question->quantity) == HR_UNIT_BYTES ? question->unit : "", NULL);

      write_text (self, line, bar);
    }
}

static void
write_goal (Handout *self, const HrTask *goal)
{
  make_room (self, (5 + 2 * goal->requirements->len) * TEXT_SIZE);
  write_labelled (self, _ ("Goal"), goal->text, &self->palette->planned);
  for (guint i = 0; self->answers == NULL && i < goal->requirements->len; i++)
    {
      const HrRequirement *requirement = &g_array_index (goal->requirements, HrRequirement, i);
      g_autofree char *name = hr_quantity_dup_name (&requirement->quantity);
      g_autofree char *bounds = hr_requirement_dup_bounds (requirement);
      /* Translators: a figure’s name, its value, and what is asked: “Peak: 9 MiB (at most 5 MiB)”.
       */
      g_autofree char *line =
          bounds != NULL ? g_strdup_printf (_ ("%s: %s (%s)"), name, "____________", bounds)
                         : g_strconcat ("○  ", name, NULL);

      write_text (self, line, &self->palette->planned);
    }
}

static gboolean
write_answer (Handout *self, const HrLessonStep *step, const char *answer, GError **error)
{
  const HrColor *bar = &self->palette->trace;

  for (guint i = 0; i < step->hints->len; i++)
    write_labelled (self, _ ("Hint"), step->hints->pdata[i], &self->palette->border);
  if (*answer != '\0')
    write_labelled (self, _ ("Answer"), answer, bar);
  write_text (self, step->explanation, bar);
  return step->goal == NULL || draw_model (self, step->goal->solution, FALSE, error);
}

static gboolean
write_step (Handout *self, guint index, GError **error)
{
  const HrLessonStep *step = hr_lesson_get_step (self->lesson, index);
  g_autofree char *title = g_strdup_printf ("%u. %s", index + 1, step->title);

  self->y += 14;
  make_room (self, STEP_ROOM + (step->started_at == index ? CURVE_HEIGHT : 0));
  write_paragraph (self, title, (HrTextStyle){ 16, self->palette->text, TRUE }, NULL);
  write_text (self, step->text, NULL);
  if (step->started_at == index && !draw_model (self, step->start, index == 0, error))
    return FALSE;
  self->y += 4;
  if (step->question != NULL)
    write_question (self, step->question);
  if (step->goal != NULL)
    write_goal (self, step->goal);
  if (self->answers != NULL)
    return write_answer (self, step, self->answers->pdata[index], error);
  if (step->question == NULL && step->goal == NULL)
    write_text (self, step->explanation, NULL);
  return TRUE;
}

static gboolean
write_pages (cairo_t *cr, gpointer data, GError **error)
{
  Handout *self = data;
  const HrLesson *lesson = self->lesson;
  g_autoptr (GString) about = g_string_new (lesson->summary);

  self->cr = cr;
  if (lesson->minutes > 0)
    {
      g_string_append (about, about->len > 0 ? " · " : "");
      g_string_append_printf (
          about, g_dngettext (GETTEXT_PACKAGE, "%u minute", "%u minutes", lesson->minutes),
          lesson->minutes);
    }
  write_paragraph (self, lesson->title, (HrTextStyle){ 24, self->palette->text, TRUE }, NULL);
  write_paragraph (self, about->str, (HrTextStyle){ TEXT_SIZE, self->palette->dim_text }, NULL);
  for (guint i = 0; i < lesson->steps->len; i++)
    if (hr_progress_is_cancelled (self->progress, error) || !write_step (self, i, error))
      return FALSE;
  end_page (self);
  return TRUE;
}

gboolean
hr_handout_save (const HrLesson *lesson, HrModel *model, gboolean with_answers, const char *path,
                 const HrProgress *progress, GError **error)
{
  g_autoptr (GPtrArray) answers =
      with_answers ? hr_lesson_solve (lesson, model, progress, error) : NULL;
  Handout self = { lesson, model, answers, progress, hr_palette_get (FALSE), .y = MARGIN };
  g_autoptr (GBytes) bytes = NULL;

  if (with_answers && answers == NULL)
    return FALSE;
  bytes = hr_picture_render_pages (lesson->title, write_pages, &self, error);
  return bytes != NULL && hr_export_write_bytes (model, path, bytes, error);
}
