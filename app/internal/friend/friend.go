// Package friend lets one public package hand something to another without exporting it.
package friend

// A Handle is embedded, under an unexported name, in the exported type that holds the value.
type Handle[T any] struct{ value T }

// New returns a Handle for a value.
func New[T any](value T) Handle[T] { return Handle[T]{value} }

func (h Handle[T]) held() T { return h.value }

// Of returns the value in a holder's Handle.
func Of[T any](holder interface{ held() T }) T { return holder.held() }
