package ports

import "context"

// A Registry holds the contracts and the policy that an organisation imposes.
// It stores documents as they are and does not parse them.
//
// [ErrNotFound] means that the registry itself is there and has no such
// document. It makes Holonomy go on to a source that the caller controls, so a
// registry that is missing, refusing or unreachable must give another error.
type Registry interface {
	// Contract returns the document published for exactly this target.
	Contract(ctx context.Context, target string) ([]byte, error)
	// PublishContract stores or atomically replaces a target's document.
	PublishContract(ctx context.Context, target string, document []byte) error
	// Policy returns the policy document.
	Policy(ctx context.Context) ([]byte, error)
	// PublishPolicy stores or atomically replaces the policy document.
	PublishPolicy(ctx context.Context, document []byte) error
}

// What only some registries can do is an interface of its own. One that has the
// method may still answer [errors.ErrUnsupported], before it has done anything.

// A ContractUpdater is a [Registry] that keeps old versions, and loses no update between rivals.
type ContractUpdater interface {
	// UpdateContract publishes what update makes of a target's document, which is nil if there is none
	// and never comes from a cache. If a rival publishes meanwhile, update is called again. An error from
	// it is returned, and changes nothing. kept says where the document that was replaced now is.
	UpdateContract(
		ctx context.Context, target string, update func(current []byte) ([]byte, error),
	) (kept string, err error)
}

// A ContractLister is a [Registry] that can say what it holds.
type ContractLister interface {
	// Contracts returns the current contracts, in no set order.
	Contracts(ctx context.Context) ([]ListedContract, error)
}

// A ListedContract has a target's document, or why that cannot be used.
type ListedContract struct {
	Target   string
	Document []byte
	Err      error
}

// A SequenceStore remembers the newest policy that a user has seen, so that an
// older one, though signed, cannot be put back in its place.
type SequenceStore interface {
	// Advance durably raises the number kept under name to sequence, unless it is
	// higher already, and returns the number now kept. It is atomic, also between
	// processes. A name has only letters and digits.
	Advance(ctx context.Context, name string, sequence int64) (highest int64, err error)
}
