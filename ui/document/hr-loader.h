/* Opening a model, or a plan or a lesson with its model. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/lesson/hr-lesson.h"
#include "ui/document/hr-document.h"

typedef struct
{
  char *path;
  char *profile;          /* the path of a real run's, or NULL */
  gboolean keeps_runtime; /* whichever that is from */
  char *spare_model;      /* for a plan whose own model is not named or not there; may be NULL */
  char *own_model; /* for a lesson that takes the learner's, in place of the last; may be NULL */
  HrPlan *start;   /* a model's whole plan; for a plan's file, only what overrides its sizes */
  HrProgramOptions options;
  HrBudgetSetting budget; /* overrides the plan's, if it has a size */
  double budget_share;    /* or this part of the baseline's arena, if above 0 */
  gboolean reloading;     /* the document that is open lives on in it */
  /* Or NULL. Finishes the plan once the model is read, off the main thread. @data is borrowed. */
  gboolean (*complete) (gconstpointer data, HrModel *model, HrPlan *plan, GError **error);
  gconstpointer data;
} HrOpenRequest;

HrOpenRequest *hr_open_request_new (const char *path);
void hr_open_request_free (HrOpenRequest *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrOpenRequest, hr_open_request_free)

typedef struct
{
  HrSnapshot *snapshot;
  HrPlan *saved;        /* what the file holds, if it is a plan */
  char *device_problem; /* why the file's device was replaced by the CPU, or NULL */
  HrProfile *profile;
  HrLesson *lesson; /* if the file is one */
} HrOpened;

/* Slow: not for the main thread. */
HrOpened *hr_open (const HrOpenRequest *request, const HrProgress *progress, GError **error);
void hr_opened_free (HrOpened *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrOpened, hr_opened_free)

HrDocument *hr_opened_create_document (const HrOpened *self, const HrOpenRequest *request);
