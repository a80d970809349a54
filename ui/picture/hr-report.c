/* The one-page report. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "ui/memory/hr-labels.h"
#include "ui/picture/hr-sheet.h"

#define MARGIN 44.0
#define WIDTH (HR_REPORT_WIDTH - 2 * MARGIN)
#define ROW 17.0
#define MAX_ROWS 7

typedef struct
{
  const HrSheet *sheet;
  const HrSnapshot *snapshot;
  cairo_t *cr;
  double y;
} Page;

static void
write_text (Page *self, double x, double y, const char *text, HrTextStyle style)
{
  hr_lettering_draw (self->sheet->lettering, self->cr, x, y, text, &style);
}

static void
write_heading (Page *self, const char *text)
{
  write_text (self, MARGIN, self->y += 30, text,
              (HrTextStyle){ 13, self->sheet->palette->text, TRUE, .max_width = WIDTH });
  self->y += 8;
}

/* Takes @value. */
static void
write_tile (Page *self, int place, const char *name, char *value)
{
  const HrPalette *palette = self->sheet->palette;
  double width = (WIDTH - 3 * 10) / 4, x = MARGIN + place * (width + 10);

  hr_cairo_rounded_rectangle (self->cr, x, self->y, width, 58, 8);
  hr_cairo_set_color (self->cr, place == 0 ? palette->planned : palette->text,
                      place == 0 ? 0.1 : 0.05);
  cairo_fill (self->cr);
  write_text (self, x + 11, self->y + 19, name,
              (HrTextStyle){ 10.5, palette->dim_text, .max_width = width - 20 });
  write_text (self, x + 11, self->y + 43, value,
              (HrTextStyle){ 16, palette->text, TRUE, .max_width = width - 20 });
  g_free (value);
}

static void
write_figures (Page *self)
{
  const HrProgram *baseline = self->snapshot->original,
                  *program = hr_snapshot_get_program (self->snapshot);
  double ratio = hr_program_get_seconds (program) / MAX (hr_program_get_seconds (baseline), 1e-12);

  write_tile (self, 0, _ ("Memory needed, weights aside"),
              hr_change_to_string ((HrChange){ hr_program_get_arena_bytes (baseline),
                                               hr_program_get_arena_bytes (program) }));
  write_tile (self, 1, _ ("Inputs or outputs alone"),
              hr_format_bytes (hr_program_get_floor_bytes (program)));
  write_tile (self, 2, _ ("With the weights"),
              hr_label_bytes (program, hr_program_get_total_bytes (program)));
  if (self->snapshot->planned != NULL)
    write_tile (self, 3, _ ("Estimated time, against no plan"), g_strdup_printf ("%.2f×", ratio));
  else
    write_tile (self, 3, _ ("FLOPs"), hr_figures_format_flops (hr_program_get_flops (program)));
  self->y += 58;
}

/* Takes the texts. */
static void
write_row (Page *self, char *name, char *middle, char *bytes)
{
  const HrPalette *palette = self->sheet->palette;

  cairo_rectangle (self->cr, MARGIN, self->y, WIDTH, 0.7);
  hr_cairo_set_color (self->cr, palette->grid, 1);
  cairo_fill (self->cr);
  self->y += ROW;
  write_text (self, MARGIN, self->y - 4.5, name,
              (HrTextStyle){ 11, palette->text, .max_width = WIDTH * 0.48 });
  write_text (self, MARGIN + WIDTH / 2, self->y - 4.5, middle,
              (HrTextStyle){ 11, palette->dim_text, .max_width = WIDTH * 0.3 });
  write_text (self, MARGIN + WIDTH, self->y - 4.5, bytes,
              (HrTextStyle){ 11, palette->text, TRUE, 1, .max_width = WIDTH * 0.19 });
  g_free (name);
  g_free (middle);
  g_free (bytes);
}

static void
write_rest (Page *self, guint count)
{
  if (count > 0)
    write_row (
        self,
        g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "and %u more", "and %u more", count), count),
        g_strdup (""), g_strdup (""));
}

static guint
count_repeats (const HrSnapshot *snapshot, guint leader)
{
  guint count = 0;

  for (guint i = leader; i < snapshot->plan->regions->len; i++)
    count +=
        snapshot->regions[i].leader == leader && !hr_plan_get_region (snapshot->plan, i)->disabled;
  return count;
}

static void
write_confirmation (Page *self, const HrConfirmation *result)
{
  const HrRunResult *before = result->baseline, *after = result->planned;
  g_autofree char *first = before != NULL ? hr_label_seconds (before->seconds) : g_strdup ("–"),
                  *second = hr_label_seconds (after->seconds);

  write_heading (self, result->confirmed ? _ ("Confirmed by a run") : _ ("Not confirmed by a run"));
  write_row (
      self, g_strdup (_ ("Measured")), g_strdup (after->measured_by),
      hr_change_to_string ((HrChange){ (before != NULL ? before : after)->measured_peak_bytes,
                                       after->measured_peak_bytes }));
  write_row (self, g_strdup (_ ("Time")), g_strdup (after->device),
             g_strdup_printf ("%s → %s", first, second));
  write_row (self, g_strdup (_ ("Largest difference")), g_strdup (""),
             g_strdup_printf ("%.2g", result->max_abs_error));
}

static void
write_regions (Page *self)
{
  guint n_written = 0, n_left = 0;

  write_heading (self, _ ("Regions, and the peak within each"));
  for (guint i = 0; i < self->snapshot->plan->regions->len; i++)
    {
      const HrRegionInfo *info = &self->snapshot->regions[i];
      guint count = count_repeats (self->snapshot, i);
      g_autofree char *module = hr_label_module (info->module);
      const char *name =
          module[0] != '\0' ? module : hr_plan_get_region (self->snapshot->plan, i)->to;

      if (count == 0)
        continue;
      if (n_written++ >= MAX_ROWS)
        n_left += count;
      else
        write_row (self, count > 1 ? g_strdup_printf ("%s ×%u", name, count) : g_strdup (name),
                   hr_snapshot_describe_region (self->snapshot, i),
                   hr_change_to_string ((HrChange){ info->bytes_before, info->bytes_after }));
    }
  write_rest (self, n_left);
}

static void
write_alive (Page *self, guint most)
{
  const HrProgram *baseline = self->snapshot->baseline;
  g_autoptr (GPtrArray) alive = NULL;

  if (hr_program_get_peak_step (baseline) == HR_NONE)
    return;
  alive = hr_program_list_alive (baseline, hr_program_get_peak_step (baseline));
  write_heading (self, _ ("Alive at the peak, without a plan"));
  for (guint i = 0; i < MIN (alive->len, most); i++)
    {
      const HrStay *stay = alive->pdata[i];
      g_autofree char *shape = hr_shape_to_string (&stay->shape);

      write_row (
          self, hr_label_tensor (self->snapshot->graph, stay->tensor),
          g_strdup_printf (
              "%s · %s", shape,
              hr_dtype_get_name (hr_graph_get_tensor (self->snapshot->graph, stay->tensor)->dtype)),
          hr_format_bytes (stay->bytes));
    }
  write_rest (self, alive->len - MIN (alive->len, most));
}

/* In all the room that is left. */
static void
draw_graph (Page *self)
{
  write_heading (self, _ ("Overview of the model"));
  hr_sheet_draw_overview (
      self->sheet, self->cr,
      &(HrRect){ MARGIN, self->y, WIDTH, CLAMP (HR_REPORT_HEIGHT - MARGIN - self->y, 20, 260) });
}

void
hr_sheet_draw_report (const HrSheet *sheet, cairo_t *cr)
{
  Page self = { sheet, sheet->figures->snapshot, cr, MARGIN + 58 };
  g_autofree char *title = hr_sheet_dup_title (sheet);
  g_autofree char *subtitle = hr_sheet_dup_subtitle (sheet);
  g_autofree char *cause = hr_why_dup_cause (self.snapshot->baseline, self.snapshot->purposes);
  HrSizeKind size_kind = hr_program_get_size_kind (self.snapshot->baseline);

  write_text (&self, MARGIN, MARGIN + 18, title,
              (HrTextStyle){ 22, sheet->palette->text, TRUE, .max_width = WIDTH });
  write_text (&self, MARGIN, MARGIN + 40, subtitle,
              (HrTextStyle){ 12, sheet->palette->dim_text, .max_width = WIDTH });
  write_figures (&self);
  if (cause != NULL)
    write_text (&self, MARGIN, self.y += 20, cause,
                (HrTextStyle){ 11, sheet->palette->text, .max_width = WIDTH });
  if (sheet->confirmation != NULL)
    write_confirmation (&self, sheet->confirmation);
  write_heading (&self, _ ("Memory over time"));
  hr_sheet_draw_curve (sheet, cr, &(HrRect){ MARGIN, self.y, WIDTH, 220 });
  self.y += 210;
  if (self.snapshot->planned != NULL && self.snapshot->plan->regions->len > 0)
    write_regions (&self);
  write_alive (&self, self.snapshot->planned != NULL ? 3 : MAX_ROWS);
  draw_graph (&self);
  write_text (&self, MARGIN, HR_REPORT_HEIGHT - 24,
              size_kind == HR_SIZE_EXACT && sheet->confirmation != NULL
                  ? _ ("Other figures are predicted by Headroom.")
              : size_kind == HR_SIZE_EXACT ? _ ("Figures are predicted by Headroom, not measured.")
              : size_kind == HR_SIZE_AT_MOST ? _ ("Figures are predicted by Headroom. Some sizes "
                                                  "depend on the data, so they are upper bounds.")
                                             : _ ("Figures are predicted by Headroom. Some sizes "
                                                  "are unknown, so they are lower bounds."),
              (HrTextStyle){ 9.5, sheet->palette->dim_text });
}
