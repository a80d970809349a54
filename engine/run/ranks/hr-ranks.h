/* This process as one of several that mpirun started. */
#pragma once

#include "engine/run/ranks/hr-mpi.h"

/* Joins the others, if mpirun started this process; does nothing otherwise. */
gboolean hr_ranks_join (GError **error);
/* NULL unless it has joined. */
HrMpi *hr_ranks_get (void);

/* Every rank calls this at the same point, or hr_ranks_leave() if it does not get there. FALSE on
 * all if @error is set on any; then each has the lowest failed rank's. */
gboolean hr_ranks_agree (GError **error);
/* Agrees a last time, so that rank 0 can report a failure elsewhere. TRUE if this process should
 * report: it is rank 0, or no rank at all. */
gboolean hr_ranks_leave (GError **error);
/* For a failure that the others cannot hear of, since they are waiting for data. */
void hr_ranks_abort (const GError *error) G_GNUC_NORETURN;

/* The command that starts @count ranks of this program on this machine, with one argument. */
GStrv hr_ranks_dup_command (guint count, const char *argument, GError **error);
