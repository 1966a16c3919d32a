/** A lineage as nodes, and which of them are drawn where. */
import type { ArtifactRef } from '../../src/base/provenance.ts'
import type { Trail } from '../api.ts'
import { bytes, shortKey } from '../format.ts'
import { asLine, asPreview } from '../stored.ts'

export type Subject =
  | { readonly kind: 'run'; readonly step: Trail['steps'][number] }
  | { readonly kind: 'artifact'; readonly ref: ArtifactRef; readonly available: boolean | undefined }
  | { readonly kind: 'source'; readonly evidence: unknown }
  /** Stands for the siblings of one group that are not drawn yet. */
  | { readonly kind: 'more'; readonly fold: string; readonly hidden: readonly GraphNode[] }

export interface GraphNode {
  readonly id: string
  readonly subject: Subject
  readonly title: string
  readonly detail: string
  /** Siblings of one group are folded together. */
  readonly group: string
  readonly children: GraphNode[]
}

const isRef = (evidence: unknown): evidence is ArtifactRef => {
  const { id, sha256, size } = Object(evidence)
  return typeof id === 'string' && typeof sha256 === 'string' && typeof size === 'number'
}

function evidenceNode(evidence: unknown, { artifacts }: Trail): GraphNode {
  if (!isRef(evidence)) {
    const subject = { kind: 'source', evidence } as const
    const title = asLine(evidence)
    return { id: `source ${title}`, subject, title, detail: 'evidence', group: 'sources', children: [] }
  }
  const available = artifacts.find(({ ref }) => ref.id === evidence.id)?.available
  return {
    id: `artifact ${evidence.id}`,
    subject: { kind: 'artifact', ref: evidence, available },
    title: asLine(evidence.source ?? shortKey(evidence.sha256)),
    detail: `artifact · ${available === false ? 'no longer kept' : bytes(evidence.size)}`,
    group: 'artifacts',
    children: [],
  }
}

/** The root comes first. What several runs rest on is one node. */
export function nodesOf(trail: Trail): GraphNode[] {
  const nodes = new Map<string, GraphNode>()
  for (const step of trail.steps) {
    const title = asLine(step.task)
    const detail = step.inputOmitted ? step.layer : asPreview(step.input)
    nodes.set(step.id, { id: step.id, subject: { kind: 'run', step }, title, detail, group: title, children: [] })
  }
  for (const step of trail.steps) {
    const evidence = step.ownEvidence.map((each) => evidenceNode(each, trail))
    for (const node of evidence) if (!nodes.has(node.id)) nodes.set(node.id, node)
    const ids = new Set([...step.nested, ...evidence].map(({ id }) => id))
    nodes.get(step.id)?.children.push(...[...ids].flatMap((id) => nodes.get(id) ?? []))
  }
  return [...nodes.values()]
}

/** The nodes that have the text, and those that lead to them. */
export function leadingTo(nodes: readonly GraphNode[], text: string): Set<GraphNode> {
  const known = new Map<GraphNode, boolean>()
  function leads(node: GraphNode): boolean {
    const found = known.get(node) ?? (hasText(node, text) || node.children.some(leads))
    known.set(node, found)
    return found
  }
  return new Set(nodes.filter(leads))
}

export const hasText = ({ title, detail }: GraphNode, text: string) =>
  `${title} ${detail}`.toLowerCase().includes(text.toLowerCase())

export function groupsOf(nodes: readonly GraphNode[], nameOf: (node: GraphNode) => string): [string, GraphNode[]][] {
  return [...new Set(nodes.map(nameOf))].map((name) => [name, nodes.filter((node) => nameOf(node) === name)])
}
