// The calls that the shim makes, and the server's replies.
//
// A call is one extended-protocol statement with binary parameters: a JSON request, then its attachments. A reply
// is rows of one binary column: a JSON reply, then a body in chunks that may end anywhere. While it works, the
// server sends a notice every second. Attachments and bodies are CSV: UTF-8, no header, lines ended by LF, and an
// unquoted empty field for NULL. Values are PostgreSQL's text under the shim's canonical settings.
// In a body, a numeric may
// also be `a/b`, which the shim divides.
import { z } from 'zod';
import { type Assessment, assessment } from './advice.js';
import { type Reason, reason } from './reasons.js';
import type { PhaseTimes } from './report.js';
import type { NodeId } from './tree.js';
import { query } from './tree-schema.js';
import { oid, pgType } from './type.js';

/** The release. Shim, extension and server must be of the same one, so that no change to a call can be misread. */
export const VERSION = '0.2.0';

/** A position among the call's attachments, from 0. */
const attachment = z.int().nonnegative();

/** One leaf as the query's snapshot sees it. A row's address is `block * 65536 + offset`. */
const leafState = z.object({
  oid,
  /** Absent for a leaf that has no mirror: `rows` is then all of it. */
  mirror: z
    .object({
      manifest: z.string(),
      /** What a generation relies on, for the leaf and for each column asked for. Only ever compared for equality. */
      facts: z.string(),
      columnFacts: z.array(z.string()),
    })
    .optional(),
  /** One address a line, whose row has left the generation. Offset 0 stands for the whole page. */
  removed: attachment.optional(),
  /** Live rows: the address, then the columns asked for. A `char(n)` comes without its trailing blanks. */
  rows: attachment.optional(),
  /** In a description, in place of those two: about how many rows have changed. */
  pending: z.number().optional(),
});
export type LeafState = z.infer<typeof leafState>;

/** Answers one `RelationNeed`. */
const relationState = z.object({
  name: z.string(),
  columns: z.array(z.object({ name: z.string(), type: pgType })),
  leaves: z.array(leafState),
});
export type RelationState = z.infer<typeof relationState>;

const version = z.literal(VERSION);

export const planRequest = z.object({
  call: z.literal('plan'),
  version,
  query,
  /** As a shape has it; see shape.ts. */
  statement: z.string().optional(),
  /** `sift.min_cost` is 0: push all that can be pushed, whether or not it pays. */
  forced: z.boolean(),
  /** Somebody only asks about the statement. It gets its causes, and is no part of the workload. */
  explain: z.literal(true).optional(),
});
export type PlanRequest = z.infer<typeof planRequest>;

const explainOptions = z.object({
  /** Row security or a security barrier hides rows from the user. */
  guarded: z.boolean(),
  verbose: z.boolean(),
  timing: z.boolean(),
});
export type ExplainOptions = z.infer<typeof explainOptions>;

export const runRequest = z.object({
  call: z.literal('run'),
  version,
  fragment: z.string(),
  /** In the order of the cut's `parameters` and `relations`. */
  parameters: z.array(z.string().nullable()),
  relations: z.array(relationState),
  timeZone: z.string(),
  /** Whether DateStyle, IntervalStyle, extra_float_digits and bytea_output print as the canonical settings do. */
  canonicalOutput: z.boolean(),
  resultCache: z.boolean(),
  /** The planner's cost for the child, which bounds what lookups may cost. Absent when forced. */
  childCost: z.number().optional(),
  /** Beside it, the cost of moving one value of the result. */
  valueCost: z.number().optional(),
  /** Under EXPLAIN ANALYZE, which has the run profiled. */
  explain: explainOptions.optional(),
});
export type RunRequest = z.infer<typeof runRequest>;

/** What a run would do. It has no attachments, runs nothing and leaves no trace. */
const describeRequest = runRequest.extend({
  call: z.literal('describe'),
  explain: explainOptions,
  /** The positions of those that were not evaluated. */
  unknownParameters: z.array(z.int()),
  /** Asks for an assessment too, given the planner's cost for the child. */
  advise: z.object({ cost: z.number() }).optional(),
});
export type DescribeRequest = z.infer<typeof describeRequest>;

/** Asks what would make a statement faster, once its fragments have been described. */
const adviseRequest = z.object({
  call: z.literal('advise'),
  version,
  query,
  /** Of the normal plan. */
  cost: z.number(),
  causes: z.array(reason),
  fragments: z.array(assessment),
  /** Why a fragment is not among them. */
  undescribed: reason.optional(),
  /** The tables that cannot be mirrored. */
  obstacles: z.array(z.object({ oid, why: z.string() })),
  /** The statement with NOT EXISTS for NOT IN, and why a NOT IN was kept. */
  notIn: z.object({ rewritten: z.string(), rewrittenCost: z.number(), kept: z.string() }).partial(),
});
export type AdviseRequest = z.infer<typeof adviseRequest>;

/** Goes on with the run that asked for a lookup. Its one attachment holds the answers. */
const resumeRequest = z.object({ call: z.literal('resume'), version });

/** From `sift.ping()`, never from a query. */
const pingRequest = z.object({ call: z.literal('ping'), version });

/** Tells the run history that the shim itself gave up a fragment, as it planned or before it could ask for a run. */
const noteRequest = z.object({
  call: z.literal('note'),
  version,
  fragment: z.string(),
  planning: z.boolean(),
  reason,
});
export type NoteRequest = z.infer<typeof noteRequest>;

export const request = z.discriminatedUnion('call', [
  planRequest,
  runRequest,
  describeRequest,
  adviseRequest,
  resumeRequest,
  pingRequest,
  noteRequest,
]);
export type Request = z.infer<typeof request>;

/**
 * The last step of SQL's pipeline that a fragment runs: FROM and WHERE, grouping, HAVING, windows, plain DISTINCT,
 * or DISTINCT ON with ORDER BY and LIMIT. `whole` is the level as it stands, and needs no split. A
 * fragment that stops short of a LIMIT may leave out rows that cannot be within it.
 */
export type Stage = 'rows' | 'groups' | 'having' | 'windows' | 'distinct' | 'limit' | 'whole';

export interface RelationNeed {
  /** A table range inside the fragment. */
  readonly range: NodeId;
  /** Attribute numbers of that table. */
  readonly columns: readonly number[];
}

export interface Cut {
  readonly query: NodeId;
  readonly stage: Stage;
  /** The expressions that the fragment returns, perhaps none. For `whole` it returns the targets that are not junk. */
  readonly outputs: readonly NodeId[];
  readonly parameters: readonly NodeId[];
  readonly relations: readonly RelationNeed[];
  /** Whether it groups its rows or picks from groups. PostgreSQL's estimate of how many remain is then a guess. */
  readonly condenses?: true;
  /** Opaque to the shim, which sends it back with each run. */
  readonly fragment: string;
}

/** `node` is the expression or range at fault. */
export interface Cause extends Reason {
  readonly node?: NodeId;
}

/** A line of EXPLAIN. `lines` go below it in the text format, and `item` names each of the groups in XML. */
export type Property = { readonly label: string } & (
  | { readonly value?: string | number | boolean; readonly lines?: readonly string[] }
  | { readonly list: readonly string[] }
  | { readonly item: string; readonly groups: readonly { readonly properties: readonly Property[] }[] }
);

export interface Explanation {
  readonly text: readonly Property[];
  /** For JSON, XML and YAML. */
  readonly structured: readonly Property[];
}

/** Rows of a leaf that the run has sent. The body is their addresses, ascending. */
export interface HeapRead {
  readonly leaf: number;
  /** Among those that were asked for. */
  readonly columns: readonly string[];
  /** An answer that reaches this length is cut off there. */
  readonly bytes: number;
}

/**
 * Work for PostgreSQL in the middle of a run. Each line of the body is a number and then the inputs. Each line of
 * the answer starts with that number and `t`, or with `f` and NULLs if evaluating those inputs raised an error.
 */
export type Lookup =
  /** Evaluate `expr` with the subexpressions `inputs` replaced. Answers with the value. */
  | { readonly kind: 'value'; readonly expr: NodeId; readonly inputs: readonly NodeId[] }
  /** The same for a function range. Answers with a line for each row: its ordinality, then its columns. */
  | { readonly kind: 'rows'; readonly range: NodeId; readonly inputs: readonly NodeId[] }
  /** Sort the inputs, none NULL, in their type's default order. Answers with the dense rank. Collation 0 is none. */
  | { readonly kind: 'rank'; readonly type: number; readonly collation: number }
  /** Analyse each text. Answers with its listing, as sift.postings() gives it. */
  | { readonly kind: 'postings'; readonly stem?: true }
  /** Answers with just those words that one term of a search program accepts. */
  | { readonly kind: 'words'; readonly operation: string; readonly text: string }
  /** Answers as live rows are sent. */
  | ({ readonly kind: 'heap' } & HeapRead)
  /** The same, with each text's listing in its place. */
  | ({ readonly kind: 'listings'; readonly stem?: true } & HeapRead)
  /**
   * The rules of a zone as AT TIME ZONE names it, or of the session's. These have no body. Each line of the answer is a
   * Unix time and the seconds east of UTC from then on, from 1800 to 2100. It is empty if no such list describes the zone.
   */
  | { readonly kind: 'zone'; readonly name: string }
  | { readonly kind: 'sessionZone' };

/** Where the web page is. Its token is derived from the nonce and the server's password. */
const pageEndpoint = z.object({ port: z.int(), nonce: z.string() });
export type PageEndpoint = z.infer<typeof pageEndpoint>;

/** A data directory as one process sees it. `mirror/data-dir-identity.ts` compares them. */
export const dataDirIdentity = z.object({
  path: z.string(),
  host: z.string(),
  mark: z.object({ made: z.number(), inode: z.string() }).optional(),
});
export type DataDirIdentity = z.infer<typeof dataDirIdentity>;

/** Members of pg_monitor can read this, so it holds no secret and no statement. */
export const pong = z.object({
  reply: z.literal('pong'),
  dataDir: z.string(),
  /** Absent if the server cannot make its data directory. */
  place: dataDirIdentity.optional(),
  page: pageEndpoint.optional(),
  /** The ids of the shapes that stay on the normal plan because of a crash. */
  quarantined: z.array(z.string()).readonly(),
});
export type Pong = z.infer<typeof pong>;

export type Reply =
  /** Cuts never nest. `declined` is the first reason why anything was left to PostgreSQL. */
  | {
      readonly reply: 'plan';
      readonly cuts: readonly Cut[];
      readonly declined?: Reason;
      readonly causes?: readonly Cause[];
      /** Set if the shim need not ask again for the same request. A decline is asked again, so that it is counted. */
      readonly reusable?: true;
    }
  /** The body is the fragment's `count` rows. A fragment with no outputs has no body. `sidecar` names the kinds used. */
  | {
      readonly reply: 'rows';
      readonly count: number;
      readonly sidecar?: string;
      readonly cached?: true;
      readonly explanation?: Explanation;
      readonly time?: PhaseTimes;
    }
  | {
      readonly reply: 'described';
      readonly sidecar?: string;
      readonly explanation: Explanation;
      readonly assessment?: Assessment;
    }
  | { readonly reply: 'advised'; readonly assessment: Assessment }
  | { readonly reply: 'lookup'; readonly lookup: Lookup }
  | { readonly reply: 'noted' }
  | Pong
  /** Answers any call. After a run, the child runs instead. */
  | { readonly reply: 'declined'; readonly reason: Reason };
