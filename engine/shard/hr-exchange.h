/* The ops that move data between devices. */
#pragma once

#include "engine/rules/hr-op.h"
#include "engine/shard/hr-spread.h"

typedef enum
{
  HR_EXCHANGE_SLICE, /* keeps a shard of what the device has, and moves nothing */
  HR_EXCHANGE_ALL_REDUCE,
  HR_EXCHANGE_REDUCE_SCATTER,
  HR_EXCHANGE_ALL_GATHER,
  HR_EXCHANGE_ALL_TO_ALL,
  HR_EXCHANGE_SEND,
} HrExchangeKind;

/* One device's side of an exchange. It is its node's params. */
typedef struct
{
  HrExchangeKind kind;
  guint device;
  HrDtype dtype;
  HrShape whole;
  HrSpread from, to;
  int mesh_axis; /* but for a send */
  HrCombiner combiner;
  double scale; /* of this device's part of a mean; otherwise 1 */
} HrExchange;

const HrOpDef *hr_exchange_get_def (const HrExchange *self);
/* NULL unless the node is an exchange. */
const HrExchange *hr_node_get_exchange (const HrNode *node);
/* By this device. A sum goes round a ring, as libraries do it for large tensors. */
guint64 hr_exchange_get_sent_bytes (const HrExchange *self);

/* What carries data between devices. Views are of host memory, and have any strides unless said. */
typedef struct _HrTransport HrTransport;

struct _HrTransport
{
  guint device, n_devices;
  /* These start a transfer. The two sides' views have one shape. */
  void (*send) (HrTransport *self, const HrView *view, guint peer);
  void (*receive) (HrTransport *self, const HrView *view, guint peer);
  /* Until all that were started are done. */
  void (*wait) (HrTransport *self);
  /* Combines a row-major view over the @count devices of @group, in place: on group[root], or with
   * -1 on all. */
  void (*reduce) (HrTransport *self, const HrView *view, HrCombiner combiner, const guint *group,
                  guint count, int root);
};

/* Does the transfers of an exchange, on the views that its lowering hands over. */
void hr_exchange_run (const HrExchange *self, const HrView *from, const HrView *to,
                      HrTransport *transport);
/* The part of @view, which holds @box, that is @part. */
HrView hr_shard_box_narrow_view (const HrShardBox *box, const HrShardBox *part, const HrView *view);
