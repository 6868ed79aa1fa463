// Compiled Java on a thread of its own, with the compiler's and the collector's threads beside it.
// build: javac -d "$OUT".classes "$SOURCE"
// run: java -XX:+PreserveFramePointer -XX:-Inline -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -cp "$OUT".classes Jvm
// chain: Jvm.hot Jvm.middle|Interpreter call_helper thread_native_entry
import java.util.HashMap;
import java.util.Map;

public class Jvm {
    static final Map<Integer, String> kept = new HashMap<>();

    static void hot(int turn) {
        for (int i = 0; i < 100; i++) {
            kept.put((turn + i) % 5000, Integer.toString(turn * i));
        }
    }

    static void middle() {
        for (int turn = 0; turn < 100; turn++) {
            hot(turn);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread worker = new Thread(() -> {
            for (long end = System.nanoTime() + 3_000_000_000L; System.nanoTime() < end;) {
                middle();
            }
        });
        worker.start();
        worker.join();
    }
}
