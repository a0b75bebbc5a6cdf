package plugins

import (
	"context"
	"errors"

	"github.com/holonomy-go/holonomy/plugins/internal/link"
	"github.com/holonomy-go/holonomy/plugins/proto"
	"github.com/holonomy-go/holonomy/ports"
)

type capabilityServer struct {
	proto.UnimplementedStorageCapabilitiesServer
	port func() (ports.ObjectStore, error)
}

// Announce names the optional interfaces that the store has.
func (s capabilityServer) Announce(context.Context, *proto.Empty) (*proto.CapabilityList, error) {
	store, err := s.port()
	if err != nil {
		return nil, err
	}
	var names []string
	if _, ok := store.(ports.Replacer); ok {
		names = append(names, link.Replace)
	}
	if _, ok := store.(ports.VersionKeeper); ok {
		names = append(names, link.OldVersions)
	}
	return &proto.CapabilityList{Names: names}, nil
}

func (s capabilityServer) KeepsOldVersions(ctx context.Context, at *proto.Location) (*proto.OldVersions, error) {
	store, err := s.port()
	if err != nil {
		return nil, err
	}
	keeper, ok := store.(ports.VersionKeeper)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	kept, err := keeper.KeepsOldVersions(ctx, link.ToLocation(at))
	return &proto.OldVersions{Kept: kept}, err
}

// startUpload never drops a condition that the store cannot keep.
func startUpload(ctx context.Context, store ports.ObjectStore, create *proto.UploadStep_Create) (ports.Upload, error) {
	at := link.ToLocation(create.GetLocation())
	if create == nil || create.IfVersion == nil {
		return store.Create(ctx, at, ports.CreateOptions{IfAbsent: create.GetIfAbsent()})
	}
	replacer, ok := store.(ports.Replacer)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return replacer.CreateReplacement(ctx, at, create.GetIfVersion())
}
