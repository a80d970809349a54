#include "engine/shard/hr-exchange.h"

#include "engine/rules/hr-expr.h"

HrView
hr_shard_box_narrow_view (const HrShardBox *box, const HrShardBox *part, const HrView *view)
{
  HrView narrowed = *view;

  for (int axis = 0; axis < part->shape.rank; axis++)
    hr_view_narrow (&narrowed, axis, part->start[axis] - box->start[axis], part->shape.dims[axis]);
  return narrowed;
}

static HrShardBox
get_box (const HrExchange *self, const HrSpread *spread, guint device)
{
  return hr_spread_get_box (spread, &self->whole, device);
}

/* The device's own shard of @view. */
static HrView
narrow_to_own (const HrExchange *self, const HrView *view)
{
  HrShardBox held = get_box (self, &self->from, self->device),
             kept = get_box (self, &self->to, self->device);

  return hr_shard_box_narrow_view (&held, &kept, view);
}

static gboolean
slice_view (const HrGraph *graph, const HrNode *node, guint output, const HrView *in, HrView *out)
{
  *out = narrow_to_own (node->params, in);
  memset (out->origin, 0, sizeof out->origin);
  return TRUE;
}

static void
hand_over (HrLowering *lowering, const HrView *from, const HrView *to)
{
  if (lowering->exchange != NULL)
    lowering->exchange (lowering, from, to);
}

static void
move_lower (HrLowering *lowering)
{
  hand_over (lowering, &lowering->in[0], &lowering->out[0]);
}

/* A sum is combined in a dense copy, in which each device's shard is one stretch. */
static void
reduce_lower (HrLowering *lowering)
{
  const HrExchange *self = lowering->node->params;
  int scattered = self->to.axes[self->mesh_axis];
  HrView sum = lowering->out[0];
  HrKernel k;
  HrTerm part;

  if (scattered >= 0)
    {
      guint8 order[HR_MAX_RANK];

      for (int place = 0; place < self->whole.rank; place++)
        order[place] = (guint8) (place == 0 ? scattered : place <= scattered ? place - 1 : place);
      sum = hr_lowering_take_scratch (lowering, self->dtype, &lowering->in[0].shape);
      hr_view_set_order (&sum, order);
    }
  k = hr_expr_start (&sum);
  part = hr_expr_input (&k, &lowering->in[0], self->dtype);
  if (self->scale != 1)
    hr_expr_with (&k, HR_MAP_MUL, part, self->scale);
  hr_lowering_emit (lowering, &k);
  hand_over (lowering, &sum, &sum);
  if (scattered < 0)
    return;
  sum = narrow_to_own (self, &sum);
  hr_lowering_copy (lowering, &sum, &lowering->out[0]);
}

#define EXCHANGE(op_name)                                                                          \
  .name = (op_name), .domain = "headroom", .op_class = HR_OP_CLASS_MOVE, .flags = HR_OP_EXCHANGE

static const HrOpDef defs[] = {
  [HR_EXCHANGE_SLICE] = { EXCHANGE ("Shard"), .view = slice_view },
  [HR_EXCHANGE_ALL_REDUCE] = { EXCHANGE ("AllReduce"), .lower = reduce_lower },
  [HR_EXCHANGE_REDUCE_SCATTER] = { EXCHANGE ("ReduceScatter"), .lower = reduce_lower },
  [HR_EXCHANGE_ALL_GATHER] = { EXCHANGE ("AllGather"), .lower = move_lower },
  [HR_EXCHANGE_ALL_TO_ALL] = { EXCHANGE ("AllToAll"), .lower = move_lower },
  [HR_EXCHANGE_SEND] = { EXCHANGE ("Send"), .lower = move_lower },
};
static const HrOpDef receive_def = { EXCHANGE ("Receive"), .lower = move_lower };

const HrOpDef *
hr_exchange_get_def (const HrExchange *self)
{
  return hr_site_has (self->from.site, self->device) ? &defs[self->kind] : &receive_def;
}

const HrExchange *
hr_node_get_exchange (const HrNode *node)
{
  return node->def->flags & HR_OP_EXCHANGE ? node->params : NULL;
}

/* A send goes from each device of one site to the same of the other, and wraps round a smaller one.
 */
static guint
get_sender (const HrExchange *self, guint receiver)
{
  return self->from.site->first +
         (receiver - self->to.site->first) % hr_site_get_size (self->from.site);
}

static guint
count_peers (const HrExchange *self)
{
  return self->kind == HR_EXCHANGE_SEND ? hr_site_get_size (self->to.site)
                                        : (guint) self->from.site->mesh.dims[self->mesh_axis];
}

static guint
get_peer (const HrExchange *self, guint index)
{
  return self->kind == HR_EXCHANGE_SEND
             ? self->to.site->first + index
             : hr_site_get_peer (self->from.site, self->device, self->mesh_axis, index);
}

static guint64
count_bytes (const HrExchange *self, const HrShardBox *box)
{
  return hr_dtype_get_bytes (self->dtype, hr_shape_get_count (&box->shape));
}

guint64
hr_exchange_get_sent_bytes (const HrExchange *self)
{
  guint count = count_peers (self), n_receivers = 0;
  HrShardBox held, kept, common;

  if (self->kind == HR_EXCHANGE_SLICE || !hr_site_has (self->from.site, self->device))
    return 0;
  held = get_box (self, &self->from, self->device);
  if (self->kind == HR_EXCHANGE_ALL_REDUCE)
    return 2 * (count_bytes (self, &held) - count_bytes (self, &held) / count);
  if (self->kind == HR_EXCHANGE_ALL_GATHER)
    return count_bytes (self, &held) * (count - 1);
  if (self->kind != HR_EXCHANGE_SEND)
    {
      kept = get_box (self, &self->to, self->device);
      return count_bytes (self, &held) -
             (hr_shard_box_intersect (&held, &kept, &common) ? count_bytes (self, &common) : 0);
    }
  for (guint i = self->device - self->from.site->first; i < count;
       i += hr_site_get_size (self->from.site))
    n_receivers += get_peer (self, i) != self->device;
  return count_bytes (self, &held) * n_receivers;
}

static void
run_reduce (const HrExchange *self, const HrView *sum, HrTransport *transport)
{
  guint count = count_peers (self);
  g_autofree guint *group = g_new (guint, count);
  HrShardBox held = get_box (self, &self->from, self->device);
  HrCombiner combiner = self->combiner == HR_COMBINE_MEAN ? HR_COMBINE_SUM : self->combiner;

  for (guint i = 0; i < count; i++)
    group[i] = get_peer (self, i);
  for (guint i = 0; i < (self->kind == HR_EXCHANGE_ALL_REDUCE ? 1 : count); i++)
    {
      HrShardBox part = get_box (self, &self->to, group[i]);
      HrView view = hr_shard_box_narrow_view (&held, &part, sum);

      hr_view_init (&view, view.memory, view.offset, view.dtype,
                    &(HrShape){ 1, { hr_shape_get_count (&part.shape) } });
      transport->reduce (transport, &view, combiner, group, count,
                         self->kind == HR_EXCHANGE_ALL_REDUCE ? -1 : (int) i);
    }
}

/* Starts this device's side of the transfer of what @sender has and @receiver wants. */
static void
start_transfer (const HrExchange *self, guint sender, guint receiver, gboolean sends,
                const HrView *view, HrTransport *transport)
{
  HrShardBox held = get_box (self, &self->from, sender),
             wanted = get_box (self, &self->to, receiver), common;
  HrView part;

  if (!hr_shard_box_intersect (&held, &wanted, &common))
    return;
  part = hr_shard_box_narrow_view (sends ? &held : &wanted, &common, view);
  (sends ? transport->send : transport->receive) (transport, &part, sends ? receiver : sender);
}

void
hr_exchange_run (const HrExchange *self, const HrView *from, const HrView *to,
                 HrTransport *transport)
{
  gboolean is_send = self->kind == HR_EXCHANGE_SEND;

  if (self->kind == HR_EXCHANGE_ALL_REDUCE || self->kind == HR_EXCHANGE_REDUCE_SCATTER)
    {
      run_reduce (self, to, transport);
      return;
    }
  for (guint i = 0; i < count_peers (self); i++)
    {
      guint peer = get_peer (self, i);

      if (!is_send || peer == self->device)
        start_transfer (self, is_send ? get_sender (self, peer) : peer, self->device, FALSE, to,
                        transport);
      if (!is_send || get_sender (self, peer) == self->device)
        start_transfer (self, self->device, peer, TRUE, from, transport);
    }
  transport->wait (transport);
}
