//go:build integration && unix

package storage_test

import (
	"crypto/rand"
	"errors"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/holonomy-go/holonomy/adapters/storage/s3"
	"github.com/holonomy-go/holonomy/ports"
	"github.com/holonomy-go/holonomy/test/contract"
)

// startMoto returns a client of a new server, which has the bucket "lake".
func (l *lake) startMoto() *awss3.Client {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	_, port, err := net.SplitHostPort(free.Addr().String())
	l.ok(err)
	l.ok(free.Close())
	moto := exec.CommandContext(l.Context(), "moto_server", "-H", "127.0.0.1", "-p", port)
	l.ok(moto.Start())
	l.Cleanup(func() { _ = moto.Wait() }) // it ends by being killed
	client := awss3.New(awss3.Options{
		BaseEndpoint: new("http://127.0.0.1:" + port), UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("k", "s", ""),
	})
	l.await("moto", func() bool {
		_, err := client.CreateBucket(l.Context(), &awss3.CreateBucketInput{Bucket: new("lake")})
		return err == nil
	})
	return client
}

func TestCapabilitiesOfSeaweedFS(t *testing.T) {
	store, root := newLake(t).store()
	checkVersioning(t, server.Client, store)
	checkReplacing(t, store, root)
}

// moto honours If-Match on a PUT, and ignores it on a multipart upload.
func TestCapabilitiesOfMoto(t *testing.T) {
	l := newLake(t)
	client := l.startMoto()
	withParts := func(size int64) *s3.Store {
		store := must(s3.New(s3.Options{Endpoint: *client.Options().BaseEndpoint, PartSize: size}))
		t.Cleanup(func() { l.ok(store.Close()) })
		return store
	}
	root := must(ports.ParseLocation(l.uri(""), ""))
	checkReplacing(t, withParts(64<<20), root)

	store, at := withParts(s3.MinPartSize), root.Join("f")
	checkVersioning(t, client, store)
	l.put(store, at, []byte("old"))
	old, _, err := store.ReadTail(t.Context(), at, 1)
	l.ok(err)
	upload := must(store.CreateReplacement(t.Context(), at, old.Version))
	_, err = upload.Write(make([]byte, s3.MinPartSize+1))
	l.is(err, errors.ErrUnsupported, "ignores If-Match")
	l.is(upload.Commit(), errors.ErrUnsupported)
	l.ok(upload.Abort())
	for object, err := range store.List(t.Context(), root) {
		if err != nil || object.Version != old.Version {
			t.Errorf("got %+v and %v, want only the old object", object, err)
		}
	}
}

func checkReplacing(t *testing.T, store *s3.Store, dir ports.Location) {
	for _, c := range contract.Storage(contract.StorageFixture{Store: store, Dir: dir, NoService: true}) {
		if !strings.Contains(c.Name, "replace") {
			continue
		}
		if unsupported, err := c.Try(t.Context()); unsupported || err != nil {
			t.Errorf("%s: unsupported is %t, and the error %v", c.Name, unsupported, err)
		}
	}
}

func checkVersioning(t *testing.T, client *awss3.Client, store *s3.Store) {
	bucket := strings.ToLower(rand.Text())
	must(client.CreateBucket(t.Context(), &awss3.CreateBucketInput{Bucket: &bucket}))
	for _, status := range []types.BucketVersioningStatus{"", "Enabled", "Suspended"} {
		if status != "" {
			must(client.PutBucketVersioning(t.Context(), &awss3.PutBucketVersioningInput{
				Bucket: &bucket, VersioningConfiguration: &types.VersioningConfiguration{Status: status},
			}))
		}
		keeps, err := store.KeepsOldVersions(t.Context(), must(ports.ParseLocation("s3://"+bucket+"/d/", "")))
		if err != nil || keeps != (status != "") {
			t.Errorf("with the status %q: got %t and %v", status, keeps, err)
		}
	}
}
