package host

import (
	"context"
	"errors"
	"slices"

	"github.com/holonomy-go/holonomy/plugins/internal/link"
	"github.com/holonomy-go/holonomy/plugins/proto"
	"github.com/holonomy-go/holonomy/ports"
)

// require fails with [errors.ErrUnsupported] unless the call's process announces the capability.
func (c *call) require(capability, doing string) error {
	announced, err := unary(c, proto.NewStorageCapabilitiesClient(c.conn).Announce, &proto.Empty{})
	if err != nil && !errors.Is(err, errors.ErrUnsupported) { // which is an older plugin's answer
		return err
	}
	if !slices.Contains(announced.GetNames(), capability) {
		return ports.Errorf(errors.ErrUnsupported, "plugin %s cannot %s", c.opts.Name, doing)
	}
	return nil
}

// CreateReplacement asks the very process that gets the upload, since an older one
// would ignore the condition and write.
func (s storage) CreateReplacement(ctx context.Context, at ports.Location, version string) (ports.Upload, error) {
	c, err := s.begin(ctx, link.Storage)
	if err != nil {
		return nil, err
	}
	defer c.end(nil)
	if err := c.require(link.Replace, "replace an object only if it is unchanged"); err != nil {
		return nil, err
	}
	return c.startUpload(ctx, at, &proto.UploadStep_Create{IfVersion: &version})
}

func (s storage) KeepsOldVersions(ctx context.Context, at ports.Location) (keeps bool, err error) {
	err = s.do(ctx, link.Storage, func(c *call) error {
		if err := c.require(link.OldVersions, "tell whether old versions are kept"); err != nil {
			return err
		}
		answer, err := unary(c, proto.NewStorageCapabilitiesClient(c.conn).KeepsOldVersions, link.FromLocation(at))
		keeps = answer.GetKept()
		return err
	})
	return keeps, err
}
