#include "engine/run/ranks/hr-mpi.h"

#include "engine/platform/hr-machine.h"

#include <mpi.h>

/* MPI keeps a temporary as large as what it reduces, so sums go in pieces of this many bytes. */
#define PIECE_BYTES (2 << 20)
/* MPI counts in an int. */
#define MAX_COUNT (1 << 30)

static HrMpi self;
static GArray *requests;   /* MPI_Request */
static GHashTable *groups; /* from a group's ranks, as GBytes, to its MPI_Comm */

static MPI_Datatype
repeat (MPI_Datatype type, gint64 count, MPI_Aint stride)
{
  MPI_Datatype parts[2], block, result;
  MPI_Aint starts[2] = { 0, count / MAX_COUNT * MAX_COUNT * stride };

  MPI_Type_create_hvector ((int) (count % MAX_COUNT), 1, stride, type, &parts[1]);
  if (count < MAX_COUNT)
    return parts[1];
  MPI_Type_create_hvector (MAX_COUNT, 1, stride, type, &block);
  MPI_Type_create_hvector ((int) (count / MAX_COUNT), 1, MAX_COUNT * stride, block, &parts[0]);
  MPI_Type_create_struct (2, (const int[]){ 1, 1 }, starts, parts, &result);
  MPI_Type_free (&block);
  MPI_Type_free (&parts[0]);
  MPI_Type_free (&parts[1]);
  return result;
}

/* The view's elements in row-major order, so that nothing has to be packed first. */
static MPI_Datatype
describe (const HrView *view)
{
  guint bits = hr_dtype_get_bits (view->dtype);
  MPI_Datatype type;

  /* Packed elements are never split, and always row-major. */
  if (bits < 8)
    type = repeat (MPI_BYTE,
                   (gint64) hr_dtype_get_bytes (view->dtype, hr_shape_get_count (&view->shape)), 1);
  else
    MPI_Type_contiguous ((int) bits / 8, MPI_BYTE, &type);
  for (int axis = view->shape.rank - 1; bits >= 8 && axis >= 0; axis--)
    {
      MPI_Datatype inner = type;

      type = repeat (inner, view->shape.dims[axis], view->strides[axis] * bits / 8);
      MPI_Type_free (&inner);
    }
  MPI_Type_commit (&type);
  return type;
}

static MPI_Request *
add_request (void)
{
  return &g_array_index (g_array_set_size (requests, requests->len + 1), MPI_Request,
                         requests->len - 1);
}

static void
start_send (HrTransport *transport, const HrView *view, guint peer)
{
  MPI_Datatype type = describe (view);

  MPI_Isend (hr_view_get_data (view), 1, type, (int) peer, 0, MPI_COMM_WORLD, add_request ());
  MPI_Type_free (&type);
}

static void
start_receive (HrTransport *transport, const HrView *view, guint peer)
{
  MPI_Datatype type = describe (view);

  MPI_Irecv (hr_view_get_data (view), 1, type, (int) peer, 0, MPI_COMM_WORLD, add_request ());
  MPI_Type_free (&type);
}

static void
wait_for_all (HrTransport *transport)
{
  MPI_Waitall ((int) requests->len, (MPI_Request *) requests->data, MPI_STATUSES_IGNORE);
  g_array_set_size (requests, 0);
}

static MPI_Comm
get_group (const guint *ranks, guint count)
{
  g_autoptr (GBytes) key = g_bytes_new (ranks, count * sizeof (guint));
  MPI_Comm *found = g_hash_table_lookup (groups, key);
  MPI_Group world, group;

  if (found != NULL)
    return *found;
  found = g_new (MPI_Comm, 1);
  MPI_Comm_group (MPI_COMM_WORLD, &world);
  MPI_Group_incl (world, (int) count, (const int *) ranks, &group);
  MPI_Comm_create_group (MPI_COMM_WORLD, group, 1, found);
  MPI_Group_free (&group);
  MPI_Group_free (&world);
  g_hash_table_insert (groups, g_bytes_ref (key), found);
  return *found;
}

static void
reduce (HrTransport *transport, const HrView *view, HrCombiner combiner, const guint *group,
        guint count, int root)
{
  const MPI_Datatype types[HR_N_DTYPES] = {
    [HR_F32] = MPI_FLOAT,    [HR_F64] = MPI_DOUBLE,   [HR_I8] = MPI_INT8_T,
    [HR_I16] = MPI_INT16_T,  [HR_I32] = MPI_INT32_T,  [HR_I64] = MPI_INT64_T,
    [HR_U8] = MPI_UINT8_T,   [HR_U16] = MPI_UINT16_T, [HR_U32] = MPI_UINT32_T,
    [HR_U64] = MPI_UINT64_T,
  };
  MPI_Op op = combiner == HR_COMBINE_MAX       ? MPI_MAX
              : combiner == HR_COMBINE_MIN     ? MPI_MIN
              : combiner == HR_COMBINE_PRODUCT ? MPI_PROD
                                               : MPI_SUM;
  MPI_Comm comm = get_group (group, count);
  gint64 size = hr_dtype_get_bits (view->dtype) / 8, length = hr_shape_get_count (&view->shape);

  for (gint64 done = 0; done < length; done += PIECE_BYTES / size)
    {
      guint8 *data = (guint8 *) hr_view_get_data (view) + done * size;
      int piece = (int) MIN (length - done, PIECE_BYTES / size);

      if (root < 0)
        MPI_Allreduce (MPI_IN_PLACE, data, piece, types[view->dtype], op, comm);
      else
        MPI_Reduce (group[root] == transport->device ? MPI_IN_PLACE : data, data, piece,
                    types[view->dtype], op, root, comm);
    }
}

static void
leave (void)
{
  MPI_Finalize ();
}

static void
abort_all (void)
{
  MPI_Abort (MPI_COMM_WORLD, 1);
}

static double
count_own_cores (MPI_Comm local)
{
  int own[HR_MAX_CORES], users[HR_MAX_CORES];
  double cores = 0;

  hr_machine_mark_own_cores (own);
  MPI_Allreduce (own, users, HR_MAX_CORES, MPI_INT, MPI_SUM, local);
  for (int core = 0; core < HR_MAX_CORES; core++)
    cores += own[core] ? 1.0 / users[core] : 0;
  return cores;
}

HrMpi *
hr_mpi_join (void)
{
  MPI_Comm local;
  int provided, rank, size, n_local;
  double cores;

  MPI_Init_thread (NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank (MPI_COMM_WORLD, &rank);
  MPI_Comm_size (MPI_COMM_WORLD, &size);
  MPI_Comm_split_type (MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
  MPI_Comm_size (local, &n_local);
  cores = count_own_cores (local);
  MPI_Comm_free (&local);
  requests = g_array_new (FALSE, FALSE, sizeof (MPI_Request));
  groups = g_hash_table_new (g_bytes_hash, g_bytes_equal);
  self = (HrMpi){ { (guint) rank, (guint) size, start_send, start_receive, wait_for_all, reduce },
                  (guint) n_local,
                  cores,
                  leave,
                  abort_all };
  return &self;
}
