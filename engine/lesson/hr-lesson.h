/* A lesson, as its file gives it; docs/lesson-format.md describes that. It never changes once read,
 * so threads share it. Its texts are translated, and have **bold** parts and empty lines between
 * their paragraphs. */
#pragma once

#include "engine/lesson/hr-lesson-setup.h"
#include "engine/lesson/hr-quantity.h"

#define HR_LESSON_FORMAT "headroom-lesson"
#define HR_LESSON_VERSION 2
#define HR_LESSON_SUFFIX ".lesson.json"

/* To one wrong answer: a number, or the index of a choice. */
typedef struct
{
  double answer;
  const char *text;
} HrReply;

/* A prediction: one of some choices, or else a number that the engine works out. */
typedef struct
{
  char *text;
  GPtrArray *choices; /* empty for a number */
  guint right_choice;
  HrQuantity quantity;
  double tolerance;     /* as a share of the answer */
  const char *unit;     /* of a size that is typed without one */
  GArray *replies;      /* HrReply */
  HrLessonSetup *setup; /* what it is about */
  gboolean is_refused;  /* that plan is meant to show a refusal */
} HrQuestion;

typedef struct
{
  HrQuantity quantity;
  double least, most; /* infinite where there is no bound */
} HrRequirement;

typedef struct
{
  char *text;
  GArray *requirements;  /* HrRequirement */
  GPtrArray *may_change; /* settings, besides regions and what is rebuilt or recomputed */
  HrLessonSetup *solution;
} HrTask;

/* What the window shows. Any may be NULL. */
typedef struct
{
  const char *view;
  const char *page;     /* of the side panel */
  const char *selected; /* a tensor */
} HrSight;

typedef struct
{
  const char
      *key; /* in the record of progress: its id, or else a hash of the step as it is written */
  GPtrArray *former_keys;
  char *title, *text;
  HrLessonSetup *start;
  guint started_at; /* the step that gave @start: this one, or an earlier one */
  HrSight sight;
  HrSight later_sight;    /* once it is done */
  gboolean hides_figures; /* until then */
  HrQuestion *question;   /* a step has at most one of these two */
  HrTask *goal;
  GPtrArray *hints;
  char *explanation; /* for afterwards; may be NULL */
} HrLessonStep;

typedef struct
{
  char *path; /* absolute */
  char *name; /* the file's, without its ending */
  char *title, *summary;
  guint minutes; /* 0 if not given */
  char *model_path;
  gboolean takes_own_model; /* the learner may put one in that one's place */
  GPtrArray *steps;         /* HrLessonStep; never empty */
  json_t *source;
  HrPool *pool; /* has all the rest */
} HrLesson;

/* By its name, or else by its first bytes. */
gboolean hr_lesson_sniff (const char *path);
/* A mistake is reported with its place. The model is not opened. */
HrLesson *hr_lesson_read (const char *path, GError **error);
HrLesson *hr_lesson_ref (HrLesson *self);
void hr_lesson_unref (HrLesson *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrLesson, hr_lesson_unref)

HrModel *hr_lesson_read_model (const HrLesson *self, GError **error);

static inline const HrLessonStep *
hr_lesson_get_step (const HrLesson *self, guint index)
{
  return self->steps->pdata[index];
}

/* Whether the goal leaves the size of some dimension to the learner. */
gboolean hr_task_frees_a_dimension (const HrTask *self);
/* "at most 40 MiB", or NULL for one that is simply met or not. */
char *hr_requirement_dup_bounds (const HrRequirement *self);

/* Pango's markup for one of the lesson's texts. All but its bold parts stays plain text. */
char *hr_lesson_text_to_markup (const char *text);
char *hr_lesson_text_to_plain (const char *text);
