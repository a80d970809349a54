/* A team of threads shares each row. Every thread of a group must reach each barrier, so a team
 * past the last row goes through the motions on an empty one. */
#undef IS_PRESENT
#define IS_PRESENT(operand) HAS_##operand
#define OFFSET(operand) at.of[operand]
#define FLAG args.u.rows.constants[CONSTANTS]
#define SETTING args.u.rows.constants[CONSTANTS + 1]

typedef struct
{
  Offsets corner;
  i64 length;
  int member, size;
  int spacing; /* between the threads of two neighbouring members */
  int leads;   /* it stores the row's figures */
} Team;

FUNCTION Team
join_team (const HrGpuArgs *args)
{
  int size = args->u.rows.team, teams = GROUP / size, across = args->u.rows.across;
  i64 row = args->u.rows.first_row + GROUP_INDEX * teams + (across ? THREAD % teams : THREAD / size);
  Team team;

  team.corner = locate (args, (int) args->inner.rank, (int) args->outer.rank, row, no_offsets ());
  team.length = row < args->outer.count ? args->inner.count : 0;
  team.member = across ? THREAD / teams : THREAD % size;
  team.size = size;
  team.spacing = across ? teams : 1;
  team.leads = team.member == 0 && row < args->outer.count;
  return team;
}

#define JOIN_CREW() \
  SHARED Value partials[2 * GROUP]; \
  SHARED i64 positions[GROUP]; \
  Team crew = join_team (&args)
#define FOR_ROW(i) for (i64 i = team.member; i < team.length; i += team.size)
#define ELEMENT(i) LOAD (in, IN, INNER (i, team.corner).of[IN])
#define STORE_FIGURE(buffer, operand, value) \
  if (team.leads && IS_PRESENT (operand)) \
  STORE (buffer, operand, team.corner.of[operand], value)

/* Gives every member the whole team's @value, combined. Two steps keep it short for a team of any
 * size, with no loop around a barrier. */
FUNCTION Value
fold (SHARED_POINTER Value *partials, Team team, i64 op, Total total)
{
  int leader = THREAD - team.member * team.spacing, heads = team.size < 16 ? team.size : 16;

  partials[THREAD] = total.value;
  WAIT_FOR_GROUP ();
  for (int i = team.member + heads; team.member < heads && i < team.size; i += heads)
    take_in (&total, op, partials[leader + i * team.spacing]);
  partials[GROUP + THREAD] = total.value;
  WAIT_FOR_GROUP ();
  total = start_total (get_neutral (op));
  for (int i = 0; i < heads; i++)
    take_in (&total, op, partials[GROUP + leader + i * team.spacing]);
  return total.value;
}
