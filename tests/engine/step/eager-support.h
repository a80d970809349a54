/* What the tests of eager evaluation share. Each call aborts the test if it fails. */
#pragma once

#include "engine/base/hr-error.h"
#include "engine/base/hr-scalar.h"
#include "engine/step/hr-evaluator.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-run.h"

#define KIB ((guint64) 1024)

static inline const HrGraph *
graph_of (const HrEvaluator *evaluator)
{
  return hr_program_get_graph (hr_evaluator_get_program (evaluator));
}

static inline guint
id_of (const HrEvaluator *evaluator, const char *name)
{
  return hr_graph_find_tensor (graph_of (evaluator), name)->id;
}

/* How often the op that makes a tensor has run. */
static inline guint64
runs_of (const HrEvaluator *evaluator, const char *name)
{
  return hr_evaluator_get_runs (evaluator,
                                hr_graph_find_tensor (graph_of (evaluator), name)->producer);
}

static inline void
give_inputs (HrEvaluator *evaluator, const GPtrArray *arrays)
{
  guint count;
  const guint *inputs = hr_graph_get_inputs (graph_of (evaluator), &count);

  for (guint i = 0; i < count; i++)
    g_assert_true (hr_evaluator_replace (evaluator, inputs[i], arrays->pdata[i], NULL));
}

/* It has hr_test_inputs() with the seed 1. */
static inline HrEvaluator *
evaluator_for (HrProgram *program)
{
  g_autoptr (HrHeap) heap = hr_heap_new (hr_device_new (hr_program_get_target (program), NULL));
  g_autoptr (GPtrArray) inputs = hr_test_inputs (hr_program_get_graph (program), 1);
  HrEvaluator *evaluator = hr_evaluator_new (program, heap, FALSE, NULL);

  give_inputs (evaluator, inputs);
  return evaluator;
}

static inline HrEvaluator *
evaluator_new (const char *graph, const char *plan)
{
  g_autoptr (HrProgram) program = hr_test_program (graph, plan);

  return evaluator_for (program);
}

static inline const HrCursor *
move (HrEvaluator *evaluator, HrMove how, guint step)
{
  g_autoptr (GError) error = NULL;

  hr_evaluator_move (evaluator, how, step, NULL, &error);
  g_assert_no_error (error);
  return hr_evaluator_get_cursor (evaluator);
}

/* A copy that owes nothing to the evaluator. */
static inline HrArray *
fetch (HrEvaluator *evaluator, guint tensor)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (HrArray) lent = hr_evaluator_dup_array (evaluator, tensor, NULL, &error);
  HrArray *copy;

  g_assert_no_error (error);
  copy = hr_array_new (lent->dtype, &lent->shape, NULL);
  if (lent->size > 0)
    memcpy (copy->data, lent->data, lent->size);
  return copy;
}

static inline void
ask (HrEvaluator *evaluator, const char *name)
{
  hr_array_unref (fetch (evaluator, id_of (evaluator, name)));
}

static inline GPtrArray *
fetch_outputs (HrEvaluator *evaluator)
{
  GPtrArray *arrays = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref);
  guint count;
  const guint *outputs = hr_graph_get_outputs (graph_of (evaluator), &count);

  for (guint i = 0; i < count; i++)
    g_ptr_array_add (arrays, fetch (evaluator, outputs[i]));
  return arrays;
}

/* Whether its outputs are those of a whole run in an arena. */
static inline gboolean
agrees_with_executor (HrEvaluator *evaluator, const GPtrArray *inputs)
{
  g_autoptr (GPtrArray) expected = hr_test_run (hr_evaluator_get_program (evaluator), inputs);
  g_autoptr (GPtrArray) actual = fetch_outputs (evaluator);

  return hr_test_outputs_agree (expected, actual);
}

static inline HrArray *
filled (HrDtype dtype, HrShape shape, double value)
{
  HrArray *array = hr_array_new (dtype, &shape, NULL);

  for (gint64 i = 0; i < hr_shape_get_count (&shape); i++)
    hr_scalar_set_real (dtype, array->data, i, value);
  return array;
}
