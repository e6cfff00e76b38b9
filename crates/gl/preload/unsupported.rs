//! Calls that change the picture but are not streamed. They work locally, and are named once.
//!
//! Here is the rest of OpenGL 1.x, and the calls without which no later feature draws anything.

use crate::stream::warn;

/// These ABIs pass integers and floats in registers of their own, and the rest in 8-byte slots
/// that the caller removes. So one signature, wider than any of OpenGL's, forwards them all.
macro_rules! unsupported {
    ($($name:ident)*) => {$(
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        hook!([stringify!($name)](
            a: usize, b: usize, c: usize, d: usize, e: usize, f: usize,
            g: usize, h: usize, i: usize, j: usize, k: usize,
            s: f64, t: f64, u: f64, v: f64, w: f64, x: f64, y: f64, z: f64
        ) { warn(stringify!($name)) });
    )*};
}

unsupported! {
    glAccum glClearAccum glClearIndex glIndexMask glIndexPointer
    glIndexd glIndexdv glIndexf glIndexfv glIndexi glIndexiv glIndexs glIndexsv glIndexub glIndexubv
    glMap1d glMap1f glMap2d glMap2f glMapGrid1d glMapGrid1f glMapGrid2d glMapGrid2f
    glEvalCoord1d glEvalCoord1dv glEvalCoord1f glEvalCoord1fv glEvalMesh1 glEvalPoint1
    glEvalCoord2d glEvalCoord2dv glEvalCoord2f glEvalCoord2fv glEvalMesh2 glEvalPoint2
    glPixelMapfv glPixelMapuiv glPixelMapusv glColorTable glColorSubTable
    glConvolutionFilter1D glConvolutionFilter2D glSeparableFilter2D glHistogram glMinmax
    glCopyTexImage1D glCopyTexSubImage1D glTexImage3D glTexSubImage3D glCopyTexSubImage3D
    glCompressedTexImage1D glCompressedTexImage2D glCompressedTexImage3D glCompressedTexImage2DARB
    glCompressedTexSubImage1D glCompressedTexSubImage2D glCompressedTexSubImage3D
    glActiveTexture glActiveTextureARB glClientActiveTexture glClientActiveTextureARB
    glMultiTexCoord1f glMultiTexCoord2f glMultiTexCoord2fv glMultiTexCoord2d glMultiTexCoord2i
    glMultiTexCoord3f glMultiTexCoord3fv glMultiTexCoord4f glMultiTexCoord4fv
    glMultiTexCoord2fARB glMultiTexCoord2fvARB glSampleCoverage
    glFogCoordf glFogCoordfv glFogCoordd glFogCoorddv glFogCoordPointer
    glSecondaryColor3f glSecondaryColor3fv glSecondaryColor3d glSecondaryColor3dv
    glSecondaryColor3ub glSecondaryColor3ubv glSecondaryColorPointer
    glPointParameterf glPointParameterfv glPointParameteri glPointParameteriv
    glPointParameterfARB glPointParameterfvARB glPointParameterfEXT glPointParameterfvEXT
    glBindTextureEXT glDrawArraysEXT glArrayElementEXT glDrawRangeElementsEXT
    glMultiDrawArraysEXT glMultiDrawElementsEXT glBlendColorEXT glBlendEquationEXT
    glBlendFuncSeparateEXT glGenerateMipmapEXT glWindowPos2iARB glWindowPos2fARB
    glBlendEquationSeparate glStencilFuncSeparate glStencilOpSeparate glStencilMaskSeparate
    glUseProgram glUseProgramObjectARB glBindProgramARB glBindProgramPipeline glVertexAttribPointer
    glBindFramebuffer glBindFramebufferEXT glBlitFramebuffer glTexStorage2D glBindSampler
    glDrawArraysInstanced glDrawElementsInstanced glDrawElementsBaseVertex glPrimitiveRestartIndex
}
