package budget

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

func TestSourcesThatGrowAllFinishWithinTheBudget(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) { // which fails on a deadlock
			const size = 2 * Most
			b, random := New(size), rand.New(rand.NewPCG(seed, 0))
			var wg sync.WaitGroup
			var mu sync.Mutex
			needs := map[*Share]int64{}
			for range 40 {
				share, err := b.Admit(t.Context(), random.Int64N(1<<random.IntN(28)))
				if err != nil {
					t.Fatal(err)
				}
				step := random.Int64N(1 << random.IntN(26))
				decode := func() {
					Take(share.Context(t.Context()), step)
					mu.Lock()
					defer mu.Unlock()
					needs[share] += step
					var total int64
					for _, decoded := range needs {
						total += needFor(decoded)
					}
					if total > size {
						t.Errorf("seed %d: the sources need %d MiB", seed, total>>20)
					}
				}
				wg.Go(func() {
					for range 10 {
						var columns sync.WaitGroup
						columns.Go(decode)
						columns.Go(decode)
						columns.Wait()
						time.Sleep(time.Second)
					}
					mu.Lock()
					defer mu.Unlock()
					delete(needs, share)
					share.Release()
				})
			}
			wg.Wait()
		})
	}
}

func TestAnAllocationWaitsForRoomOrForCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(Most + Least)
		large, _ := b.Admit(t.Context(), Most)
		defer large.Release()
		small, _ := b.Admit(t.Context(), 0)
		defer small.Release()
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan []byte, 1)
		go func() { done <- Allocator(small.Context(ctx), memory.DefaultAllocator).Allocate(100) }()
		synctest.Wait()
		if len(done) > 0 {
			t.Error("it allocated beyond the budget")
		}
		cancel()
		if len(<-done) != 100 {
			t.Error("a cancelled source must still get its buffer")
		}
		if _, err := b.Admit(ctx, 0); err == nil {
			t.Error("a cancelled run admitted a source")
		}
	})
}
