/* An OpenGL 1.x program for the pixel tests: `scenes NAME`. */

#define _GNU_SOURCE
#define GL_GLEXT_PROTOTYPES
#include <GL/gl.h>
#include <GL/glx.h>
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 256 };

static Display *display;
static Window window;
static XVisualInfo *visual;
static GLubyte noise[4096];

static void new_context(void) {
    GLXContext old = glXGetCurrentContext();
    glXMakeCurrent(display, None, NULL);
    if (old) glXDestroyContext(display, old);
    glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True));
    glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
}

static void open_window(int is_double) {
    int wanted[] = {
        GLX_RGBA, GLX_RED_SIZE, 8, GLX_DEPTH_SIZE, 24, is_double ? GLX_DOUBLEBUFFER : None, None};
    display = XOpenDisplay(NULL);
    Window root = DefaultRootWindow(display);
    visual = glXChooseVisual(display, DefaultScreen(display), wanted);
    XSetWindowAttributes attributes = {
        .colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    window = XCreateWindow(display, root, 0, 0, SIDE, SIDE, 0, visual->depth, InputOutput,
                           visual->visual, CWColormap | CWBorderPixel, &attributes);
    XMapWindow(display, window);
    new_context();
}

static void swap(void) {
    if (glGetError() != GL_NO_ERROR) abort();
    glXSwapBuffers(display, window);
    glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
}

/* Draws from now on in one of 16 tiles. */
static void tile(int number) {
    glViewport(number % 4 * SIDE / 4, number / 4 * SIDE / 4, SIDE / 4, SIDE / 4);
}

static void square(void) {
    glBegin(GL_QUADS);
    glTexCoord2f(0, 0), glVertex2f(-0.9f, -0.9f);
    glTexCoord2i(1, 0), glVertex2d(0.9, -0.9);
    glTexCoord4f(2, 2, 0, 2), glVertex4f(1.8f, 1.8f, 0, 2);
    glTexCoord2s(0, 1), glVertex3fv((GLfloat[]){-0.9f, 0.9f, 0});
    glEnd();
}

static void modes(void) {
    glPointSize(3);
    for (int is_flat = 0; is_flat < 2; is_flat++) {
        glShadeModel(is_flat ? GL_FLAT : GL_SMOOTH);
        for (GLenum mode = GL_POINTS; mode <= GL_POLYGON; mode++) {
            tile(mode);
            glBegin(mode);
            for (int n = 0; n < 300; n++) {
                float radius = mode == GL_POLYGON || n % 2 ? 0.9f : 0.3f;
                glColor3ubv(noise + 3 * n);
                glVertex2f(radius * cosf(n / 48.0f), radius * sinf(n / 48.0f));
            }
            glEnd();
        }
        tile(10), glColor3b(127, 60, 0), glRectf(-0.5f, -0.8f, 0.7f, 0.4f);
        swap();
    }
}

static void arrays(void) {
    struct {
        GLubyte color[4];
        GLfloat x, y;
    } corners[] = {{{0}, 0, 0},
                   {{255, 0, 0, 255}, -1, -1},
                   {{0, 255, 0, 255}, 1, -1},
                   {{0, 0, 255, 255}, 1, 1},
                   {{255, 255, 0, 255}, -1, 1}};
    GLushort indices[] = {4, 2, 1, 2, 3, 4};
    glInterleavedArrays(GL_C4UB_V2F, 0, corners);
    tile(0), glDrawArrays(GL_TRIANGLE_FAN, 1, 4);
    tile(1), glDrawElements(GL_TRIANGLES, 3, GL_UNSIGNED_SHORT, indices);
    tile(2), glBegin(GL_TRIANGLES), glArrayElement(1), glArrayElement(3), glArrayElement(4),
        glEnd();
    glNewList(1, GL_COMPILE), glDrawArrays(GL_TRIANGLES, 2, 3), glEndList();
    corners[2].x = 0; /* The list has the old value. */
    tile(3), glCallList(1);

    glPushClientAttrib(GL_CLIENT_ALL_ATTRIB_BITS);
    glDisableClientState(GL_COLOR_ARRAY);
    glBindBuffer(GL_ARRAY_BUFFER, 1);
    glBufferData(GL_ARRAY_BUFFER, 16, (GLshort[]){9, 9, -1, -1, 1, 0, 0, 1}, GL_STATIC_DRAW);
    glBindBuffer(GL_ELEMENT_ARRAY_BUFFER, 2);
    glBufferData(GL_ELEMENT_ARRAY_BUFFER, 4, (GLubyte[]){9, 2, 1, 0}, GL_STATIC_DRAW);
    glVertexPointer(2, GL_SHORT, 0, (void *)4);
    tile(4), glColor3f(0, 1, 1),
        glDrawRangeElements(GL_TRIANGLES, 0, 2, 3, GL_UNSIGNED_BYTE, (void *)1);
    glPopClientAttrib();
    tile(5), glMultiDrawArrays(GL_TRIANGLES, (GLint[]){1, 2}, (GLsizei[]){3, 3}, 2);
    swap();
}

static void images(void) {
    glEnable(GL_TEXTURE_2D);
    glBindTexture(GL_TEXTURE_2D, 7);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glPixelStorei(GL_UNPACK_SWAP_BYTES, GL_TRUE);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGB8, 8, 8, 0, GL_RGB, GL_UNSIGNED_SHORT_5_6_5, noise);
    tile(2), square();
    glPixelStorei(GL_UNPACK_SWAP_BYTES, GL_FALSE);
    glTexImage2D(GL_PROXY_TEXTURE_2D, 0, GL_RGB, 64, 64, 0, GL_RGB, GL_UNSIGNED_BYTE, NULL);
    /* These rows are padded. */
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGB, 5, 7, 0, GL_RGB, GL_UNSIGNED_BYTE, noise);
    tile(0), square();
    glPixelStorei(GL_UNPACK_ROW_LENGTH, 21), glPixelStorei(GL_UNPACK_ALIGNMENT, 8);
    glPixelStorei(GL_UNPACK_SKIP_ROWS, 2), glPixelStorei(GL_UNPACK_SKIP_PIXELS, 3);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 1, 2, 3, 4, GL_BGRA, GL_UNSIGNED_BYTE, noise);
    tile(1), square();
    glCopyTexImage2D(GL_TEXTURE_2D, 0, GL_RGB, 32, 0, 64, 64, 0);
    tile(3), square();
    glDisable(GL_TEXTURE_2D);
    tile(4), glRasterPos2i(-1, -1), glPixelZoom(3, 3),
        glDrawPixels(15, 15, GL_RGB, GL_UNSIGNED_BYTE, noise);
    tile(5), glColor3f(1, 0.5f, 0), glRasterPos2f(-1, -1), glBitmap(17, 60, 0, 0, 20, 0, noise);
    glPixelStorei(GL_UNPACK_LSB_FIRST, GL_TRUE), glBitmap(17, 60, 0, 0, 20, 0, noise);
    tile(6), glPolygonStipple(noise), glEnable(GL_POLYGON_STIPPLE), square();
    swap();
}

static void lists(void) {
    glNewList(1, GL_COMPILE), glColor3f(1, 0, 0), glEndList();
    glNewList(2, GL_COMPILE), square(), glEndList();
    glNewList(3, GL_COMPILE), glScalef(0.9f, 0.9f, 1), glRotatef(2, 0, 0, 1), glCallList(2),
        glEndList();
    tile(0), square(); /* Still white. */
    tile(1), glCallList(1), square();
    tile(2), glColor3f(0, 1, 0), glCallList(2);
    tile(3), glCallList(1);
    glBegin(GL_TRIANGLES), glVertex2f(-1, -1), glColor3f(0, 0, 1), glVertex2f(1, -1),
        glVertex2f(0, 1), glEnd();
    tile(4), glPushAttrib(GL_CURRENT_BIT), glColor3f(1, 1, 0), glPopAttrib(), square();
    tile(5), glNewList(4, GL_COMPILE_AND_EXECUTE), glColor3f(1, 0, 1), glEndList(), square();
    tile(6), glBegin(GL_TRIANGLES), glVertex2f(-1, -1), glCallList(1), glVertex2f(1, -1),
        glVertex2f(0, 1), glEnd();
    tile(7), glListBase(2), glCallLists(3, GL_BYTE, (GLbyte[]){-1, 1, 1});
    tile(8), glDeleteLists(2, 1), glCallList(3);
    swap();
}

static void lighting(void) {
    glEnable(GL_LIGHTING), glEnable(GL_LIGHT0), glEnable(GL_NORMALIZE);
    glLightiv(GL_LIGHT0, GL_POSITION, (GLint[]){1, 1, 2, 0});
    tile(0);
    glBegin(GL_TRIANGLE_FAN);
    for (int n = 0; n < 8; n++) {
        glMaterialfv(GL_FRONT, GL_DIFFUSE, (GLfloat[]){n % 2, n % 3 / 2.0f, 1, 1});
        glNormal3f(cosf(n), sinf(n), 2), glVertex2f(cosf(n * 0.8f), sinf(n * 0.8f));
    }
    glEnd();
    tile(1), square();
    tile(2), glEnable(GL_COLOR_MATERIAL), glColor3f(1, 0.3f, 0), square();
    tile(3), glColor3f(0, 1, 0.3f), glDisable(GL_COLOR_MATERIAL), glColor3f(1, 1, 1), square();
    tile(4), glClipPlane(GL_CLIP_PLANE1, (GLdouble[]){1, 1, 0, 0.3}), glEnable(GL_CLIP_PLANE1),
        square();
    glEnable(GL_FOG), glFogi(GL_FOG_MODE, GL_EXP2), glFogfv(GL_FOG_COLOR, (GLfloat[]){1, 0, 0, 1});
    tile(5), glRotated(50, 0, 1, 0), square();
    swap();
}

static void by_name(void) {
    void (*color)(GLfloat, GLfloat, GLfloat) = dlsym(dlopen("libGL.so.1", RTLD_LAZY), "glColor3f");
    void (*scale)(GLfloat, GLfloat, GLfloat) =
        (void *)glXGetProcAddressARB((const GLubyte *)"glScalef");
    color(0, 0.5f, 1), scale(0.5f, 0.8f, 1), square();
    /* The next library after this program is the preloaded one, if dlsym still knows who asks. */
    if (dlsym(RTLD_NEXT, "glEnable") != dlsym(RTLD_DEFAULT, "glEnable")) abort();
    swap();
}

/* Each of these would spoil a frame that is drawn again, unless it is undone first. */
static void leave_odd_state(void) {
    const GLfloat red[] = {1, 0, 0, 1};
    glClearColor(0, 0, 1, 1), glColorMask(1, 0, 1, 1), glShadeModel(GL_SMOOTH), tile(3);
    glPolygonMode(GL_FRONT_AND_BACK, GL_LINE), glEnable(GL_CULL_FACE), glNormal3f(1, 0, 0);
    glLightfv(GL_LIGHT0, GL_POSITION, red), glLightModelfv(GL_LIGHT_MODEL_AMBIENT, red);
    glMaterialfv(GL_FRONT, GL_EMISSION, red), glColorMaterial(GL_FRONT, GL_SPECULAR);
    glClipPlane(GL_CLIP_PLANE0, (GLdouble[]){1, 0, 0, 0}), glFogf(GL_FOG_DENSITY, 9);
    glPopMatrix(), glLoadIdentity(), glMatrixMode(GL_PROJECTION), glScalef(2, 1, 1);
}

/* Cells that never overlap, so that a pixel is either right or a hole. Colours carry over from one
   draw to the next, and the matrix and the lighting from one frame to the next. */
static void mosaic(void) {
    enum { CELLS = 64, FRAMES = 12 };
    glShadeModel(GL_FLAT), glScalef(0.7f, 0.7f, 1), glEnable(GL_LIGHT0),
        glEnable(GL_COLOR_MATERIAL);
    glEnable(GL_CLIP_PLANE0), glClipPlane(GL_CLIP_PLANE0, (GLdouble[]){1, 1, 0, 1.5});
    glEnable(GL_FOG), glTranslatef(0, 0, 0.2f), glPushMatrix();
    for (int frame = 0; frame < FRAMES; frame++) {
        glRotatef(3, 0, 0, 1);
        for (int row = 0; row < CELLS; row++) {
            if (row == CELLS / 2) (frame % 2 ? glEnable : glDisable)(GL_LIGHTING);
            glBegin(row % 4 ? GL_TRIANGLE_STRIP : GL_QUAD_STRIP);
            for (int n = 0; n < 2 * CELLS; n++) {
                const GLubyte *shade = noise + (row * 61 + n) % 4000;
                if (row % 2 == 0) glColor3ub(shade[0] | 64, shade[1], shade[2]);
                glVertex2f(n / 2 * 2.0f / CELLS - 1, (row + n % 2) * 2.0f / CELLS - 1);
            }
            glEnd();
        }
        if (frame == FRAMES - 1) leave_odd_state();
        swap();
    }
}

static void unsupported(void) {
    void (*use_program)(GLuint) = (void *)glXGetProcAddressARB((const GLubyte *)"glUseProgram");
    GLfloat domain[2];
    for (int n = 0; n < 3; n++) {
        glMapGrid1f(4, 0.25f, 0.75f), use_program(0);
        glEnable(GL_TEXTURE_3D), glDisable(GL_TEXTURE_3D), square(), swap();
    }
    glGetFloatv(GL_MAP1_GRID_DOMAIN, domain);
    printf("%g %g\n", domain[0], domain[1]);
}

int main(int count, char **arguments) {
    const char *scene = count > 1 ? arguments[1] : "";
    for (size_t n = 0; n < sizeof noise; n++) noise[n] = rand();
    open_window(strcmp(scene, "single") != 0);
    if (strcmp(scene, "calls") == 0) {
        void (*pages[])(void) = {modes, arrays, images, lists, lighting, by_name};
        for (size_t n = 0; n < sizeof pages / sizeof *pages; n++) new_context(), pages[n]();
    } else if (strcmp(scene, "single") == 0) {
        tile(0), square(), glFlush();
        tile(5), glColor3f(1, 0, 0), square(), glFinish();
    } else if (strcmp(scene, "mosaic") == 0) {
        mosaic();
    } else if (strcmp(scene, "unsupported") == 0) {
        unsupported();
    } else {
        return 2;
    }
    return 0;
}
