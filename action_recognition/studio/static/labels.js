// The label of motion that is no action. Its demonstrations are counter-examples.

export const UNKNOWN = "unknown";
