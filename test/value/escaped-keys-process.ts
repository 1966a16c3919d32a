// Prints the second key that each of our readers of JSON gives, after a key that is a backslash has been parsed.
import { parseJson } from '../../src/llm/providers/json.ts'
import { decode, encode } from '../../src/value/codec.ts'

const readers = [(value) => decode(encode(value)), (value) => parseJson(JSON.stringify(value))]
const keys = readers.map((read) => ['\\', '\n', '"'].map((key) => Object.keys(read({ a: 1, [key]: 2 }))[1]))
console.log(JSON.stringify(keys))
