package s3

import (
	"errors"
	"net/http"
	"testing"

	"github.com/holonomy-go/holonomy/ports"
)

// replace is replaceUntested with no test of the bucket, whose requests a hook would see.
func (f *fake) replace(size int) error {
	target, err := f.store.resolve(f.Context(), at("a"))
	f.is(err, nil)
	f.store.replacesInParts.Store(target.bucket, true)
	return f.replaceUntested(size)
}

// replaceUntested stores an object, and replaces it with so many bytes.
func (f *fake) replaceUntested(size int) error {
	f.set("a", noise(1))
	object, _, err := f.store.ReadTail(f.Context(), at("a"), 1)
	f.is(err, nil)
	u, err := f.store.CreateReplacement(f.Context(), at("a"), object.Version)
	f.is(err, nil)
	_, err = u.Write(noise(size))
	return errors.Join(err, u.Commit(), u.Abort())
}

func TestAReplacementWhoseAnswerIsLost(t *testing.T) {
	for kind, size := range commits {
		f := newFake(t)
		f.on(kind, f.losingFirst)
		f.is(f.replace(size), nil)
		f.holds("a", noise(size))
		f.made(kind, 2)

		f = newFake(t)
		f.on(kind, f.losingFirst)
		f.on("HEAD", refusing(403, "AccessDenied"))
		err := f.replace(size)
		f.is(err, ports.ErrUnavailable, "check it before writing again")
		if errors.Is(err, ports.ErrChanged) {
			t.Errorf("%s: our own write is reported as another's", kind)
		}
	}
}

func TestAReplacementLosesToARival(t *testing.T) {
	firstAnswers := map[string]func(*fake, http.ResponseWriter, *http.Request){
		"refused": (*fake).answer,
		"lost":    func(*fake, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"conflict": func(f *fake, w http.ResponseWriter, _ *http.Request) {
			f.locked(func() { clear(f.uploads) })
			refuse(w, 409, "ConditionalRequestConflict")
		},
	}
	for kind, size := range commits {
		for name, answer := range firstAnswers {
			for change, left := range map[string][]byte{"written": noise(2), "deleted": nil} {
				t.Run(kind+" "+name+" "+change, func(t *testing.T) {
					f := newFake(t)
					f.on(kind, func(n int, w http.ResponseWriter, r *http.Request) {
						if n > 1 {
							f.answer(w, r)
							return
						}
						f.locked(func() { clear(f.objects) })
						if left != nil {
							f.set("a", left)
						}
						answer(f, w, r)
					})
					f.is(f.replace(size), ports.ErrChanged, "not replaced")
					f.holds("a", left)
				})
			}
		}
	}
}

func TestAConflictThatChangesNothingIsNotAChange(t *testing.T) {
	for kind, size := range commits {
		f := newFake(t)
		f.on(kind, refusing(409, "ConditionalRequestConflict"))
		f.is(f.replace(size), ports.ErrUnavailable)
		f.holds("a", noise(1))
	}
}

func TestABucketIsTestedOnceBeforeAReplacementInParts(t *testing.T) {
	f := newFake(t)
	for range 2 {
		f.is(f.replaceUntested(2500), nil)
		f.holds("a", noise(2500))
	}
	f.made("begin", 3)

	f = newFake(t)
	f.on("complete", func(_ int, w http.ResponseWriter, r *http.Request) {
		r.Header.Del("If-Match")
		f.answer(w, r)
	})
	for range 2 {
		f.is(f.replaceUntested(2500), errors.ErrUnsupported, "ignores If-Match")
		f.holds("a", noise(1))
	}
	f.made("begin", 1)
	f.is(f.replaceUntested(10), nil)
}

func TestAChangedObjectSavesTheUpload(t *testing.T) {
	f := newFake(t)
	f.set("a", noise(1))
	for _, key := range []string{"a", "absent"} {
		_, err := f.store.CreateReplacement(t.Context(), at(key), "other")
		f.is(err, ports.ErrChanged)
	}
}

func TestKeepsOldVersions(t *testing.T) {
	saying := func(body string) hook {
		return func(_ int, w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("versioning") {
				t.Errorf("got a request for %s", r.URL)
			}
			say(w, "<VersioningConfiguration>%s</VersioningConfiguration>", body)
		}
	}
	for name, tc := range map[string]struct {
		answer hook
		want   bool
		err    error
	}{
		"never":           {saying(""), false, nil},
		"enabled":         {saying("<Status>Enabled</Status>"), true, nil},
		"suspended":       {saying("<Status>Suspended</Status>"), true, nil},
		"denied":          {refusing(403, "AccessDenied"), false, ports.ErrDenied},
		"no bucket":       {refusing(404, "NoSuchBucket"), false, ports.ErrInvalid},
		"not implemented": {refusing(501, "NotImplemented"), false, errors.ErrUnsupported},
	} {
		f := newFake(t)
		f.on("GET", tc.answer)
		if got, err := f.store.KeepsOldVersions(t.Context(), at("")); got != tc.want || !errors.Is(err, tc.err) {
			t.Errorf("%s: got %t and %v", name, got, err)
		}
	}
}
