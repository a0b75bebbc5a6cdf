package ports

import "context"

// What only some stores can do is an interface of its own, beside [ObjectStore].
// A store that has the method may still answer [errors.ErrUnsupported], as a plugin does
// that has not announced it.

// A Replacer can replace an object only if it is unchanged. Encrypting and erasing
// in a plain directory are refused without it.
type Replacer interface {
	// CreateReplacement is [ObjectStore.Create] for an object that exists. It or the
	// upload's Commit fails with [ErrChanged], and changes nothing, unless the object still
	// has that version at the moment of the commit. One that was moved or deleted stays absent.
	CreateReplacement(ctx context.Context, at Location, version string) (Upload, error)
}

// A VersionKeeper can tell whether what is replaced or deleted is still kept.
type VersionKeeper interface {
	// KeepsOldVersions reports whether the store may hold old versions of the objects
	// at a location. That includes a bucket whose versioning is only suspended.
	KeepsOldVersions(ctx context.Context, at Location) (bool, error)
}
