/* Open MPI as a transport. It is a module that only a rank loads, so that neither building nor
 * starting Headroom needs MPI. */
#pragma once

#include "engine/shard/hr-exchange.h"

typedef struct
{
  HrTransport transport;
  guint n_local;        /* ranks on this machine */
  double cores;         /* its part of those that it may run on, which other ranks may share */
  void (*leave) (void); /* with all the other ranks */
  void (*abort) (void); /* ends them all, and does not return */
} HrMpi;

#define HR_MPI_ENTRY "hr_mpi_join"

/* Any failure inside MPI, such as a rank's death, ends every rank with MPI's own message. */
HrMpi *hr_mpi_join (void);
