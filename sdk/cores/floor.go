package cores

import "runtime"

// HeapFloor counts so many bytes as live heap until release is called. They take no
// memory, since they are never touched. A process that relays keeps so little that
// it would otherwise collect garbage every few hundred calls.
func HeapFloor(bytes int) (release func()) {
	floor := make([]byte, bytes)
	return func() { runtime.KeepAlive(floor) }
}
