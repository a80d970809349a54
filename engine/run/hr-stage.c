#include "engine/run/hr-stage.h"

static void
report (double fraction, const char *message, gpointer user_data)
{
  const HrStage *self = user_data;

  hr_progress_report (self->whole, self->start + (self->end - self->start) * CLAMP (fraction, 0, 1),
                      self->message);
}

const HrProgress *
hr_stage_begin (HrStage *self, const HrProgress *whole, double start, double end,
                const char *message)
{
  *self = (HrStage){
    { whole != NULL ? whole->cancellable : NULL, report, self }, whole, start, end, message
  };
  report (0, NULL, self);
  return &self->progress;
}
