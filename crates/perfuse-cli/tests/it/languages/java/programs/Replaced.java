import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.function.LongUnaryOperator;

/** Loads, runs and unloads two classes that differ only in name, so that each gets the other's addresses. */
public class Replaced {
    static class Loader extends ClassLoader {
        LongUnaryOperator make(String name) throws Exception {
            String text = Files.readString(Path.of("Left.class"), StandardCharsets.ISO_8859_1);
            byte[] bytes = text.replace("Left", name).getBytes(StandardCharsets.ISO_8859_1);
            return (LongUnaryOperator) defineClass(name, bytes, 0, bytes.length).getConstructors()[0].newInstance();
        }
    }

    static long runLeft() throws Exception { return new Loader().make("Left").applyAsLong(1); }
    static long runRite() throws Exception { return new Loader().make("Rite").applyAsLong(1); }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 15; i++) {
            runLeft();
            System.gc();
            runRite();
            System.gc();
        }
        // These stay, so that even a recorder that lags can name them.
        runLeft();
        runRite();
        Thread.sleep(300);
    }
}
