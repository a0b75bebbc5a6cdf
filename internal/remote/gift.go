package remote

import "context"

type giftKey struct{}

// GivingBatches marks the context of a Writer whose caller never fills a batch's memory again.
// The Writer then keeps that memory, where it would otherwise copy the rows.
func GivingBatches(ctx context.Context) context.Context {
	return context.WithValue(ctx, giftKey{}, true)
}

// GivesBatches reports whether ctx comes from [GivingBatches].
func GivesBatches(ctx context.Context) bool { return ctx.Value(giftKey{}) != nil }
